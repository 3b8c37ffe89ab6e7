# These need none of Python's headers, so ccache shares their objects between the interpreters.
ext_sources = []
subdir('os')
subdir('sampler')
without_python = static_library(
  'without_python',
  ext_sources,
  native_sources,
  web_assets,
  dependencies: [native_dep, server_dep],
  pic: true,
)

ext_sources = files(
  'installed_application.c',
  'detach.c',
  'endings.c',
  'engine.c',
  'exec.c',
  'interpreter_hooks.c',
  'module.c',
  'program_identity.c',
  'python_command.c',
  'serve_bindings.c',
  'terminal_bindings.c',
  'thread_retry.c',
  'waitpid_hook.c',
)
subdir('operations')
subdir('python')

py.extension_module(
  '_native',
  ext_sources,
  link_whole: without_python,
  # As system headers, so that CPython's warnings are not ours.
  dependencies: [py.dependency().as_system(), native_dep, server_dep],
  # Lazy binding would take kilobytes of a thread's stack in the signal handler.
  link_args: ['-Wl,-z,now', '-Wl,-z,nodelete'],
  install: true,
  subdir: 'liveflame',
)

subdir('liveflame')
