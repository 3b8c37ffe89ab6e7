ext_sources = files(
  'application.c',
  'detach.c',
  'endings.c',
  'engine.c',
  'exec.c',
  'hooks.c',
  'module.c',
  'program.c',
  'server_bindings.c',
  'terminal_bindings.c',
  'thread_retry.c',
  'waitpid_hook.c',
)
subdir('operations')
subdir('os')
subdir('python')
subdir('sampler')

py.extension_module(
  '_native',
  ext_sources,
  native_sources,
  web_assets,
  # As system headers, so that CPython's warnings are not ours.
  dependencies: [py.dependency().as_system(), native_dep, server_dep],
  # Lazy binding would take kilobytes of a thread's stack in the signal handler.
  link_args: ['-Wl,-z,now', '-Wl,-z,nodelete'],
  install: true,
  subdir: 'liveflame',
)

subdir('liveflame')
