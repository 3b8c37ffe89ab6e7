# Users also need ext/os and server/base.
native_sources = files(
  'demangle.c',
  'disk_sections.c',
  'function_names.c',
  'libdw.c',
  'module.c',
  'module_table.c',
  'pc_cache.c',
  'snapshot.c',
  'symbols.c',
  'unwind_entry.c',
  'unwind_entry_check.c',
  'unwind_rule.c',
  'unwinder.c',
)

native_cc = meson.get_compiler('c')
native_machine = 'unsupported'
if native_cc.sizeof('void *') == 8 and host_machine.endian() == 'little'
  native_machine = host_machine.cpu_family()
endif

if native_machine == 'x86_64'
  native_sources += files('x86_64.c', 'x86_64_decode.c', 'x86_64_frames.c')
elif native_machine == 'aarch64'
  native_sources += files('aarch64.c')
else
  native_sources += files('unsupported.c')
endif

native_dep = declare_dependency(
  dependencies: [
    # Only its headers: it is loaded on first use.
    dependency('libdw').partial_dependency(compile_args: true, includes: true),
    dependency('dl'),
    native_cc.find_library('iberty', static: true),
  ],
  link_args: ['-Wl,--exclude-libs,libiberty.a'],
)
