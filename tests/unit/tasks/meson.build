test(
  'tasks_pacer',
  executable(
    'test_pacer',
    'test_pacer.c',
    '../../../ext/sampler/tasks/pacer.c',
    include_directories: ['../../../ext', '../ext'],
    dependencies: [server_dep, cmocka_dep],
  ),
  suite: 'tasks',
)
