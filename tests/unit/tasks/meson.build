task_parts = static_library(
  'task_parts',
  '../../../ext/sampler/accounting/batch.c',
  '../../../ext/sampler/accounting/chains.c',
  '../../../ext/sampler/tasks/locations.c',
  '../../../ext/sampler/tasks/pacer.c',
  include_directories: '../../../ext',
  dependencies: server_dep,
)

foreach name : ['chains', 'locations', 'pacer']
  test(
    'tasks_' + name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      include_directories: ['../../../ext', '../ext'],
      link_with: task_parts,
      dependencies: [server_dep, cmocka_dep],
    ),
    suite: 'tasks',
  )
endforeach
