# Users also need os/memory.c and server/base.
native_sources = files(
  'demangle.c',
  'entry.c',
  'disk_sections.c',
  'libdw.c',
  'maps.c',
  'module.c',
  'modules.c',
  'names.c',
  'rule.c',
  'sites.c',
  'snapshot.c',
  'symbols.c',
  'unwinder.c',
  'vet.c',
)

native_cc = meson.get_compiler('c')
native_machine = 'unsupported'
if native_cc.sizeof('void *') == 8 and host_machine.endian() == 'little'
  native_machine = host_machine.cpu_family()
endif

if native_machine == 'x86_64'
  native_sources += files('x86_64.c', 'x86_64_decode.c', 'x86_64_flow.c')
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
