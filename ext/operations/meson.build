py.extension_module(
  '_calls',
  'block.c',
  'current_task.c',
  'module.c',
  'pairs.c',
  'post.c',
  'scope.c',
  '../os/imports.c',
  'variable.c',
  '../../server/base/utf8.c',
  include_directories: [server_include, include_directories('..')],
  dependencies: [py.dependency().as_system(), dependency('dl'), dependency('threads')],
  # The sampler keeps a pointer to the board.
  link_args: ['-Wl,-z,now', '-Wl,-z,nodelete'],
  install: true,
  subdir: 'liveflame/_operations',
)
