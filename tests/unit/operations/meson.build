foreach name : ['calls', 'counts', 'limits', 'replay']
  test(
    'operations_' + name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      'feed.c',
      link_with: store_rig,
      dependencies: [server_dep, cmocka_dep],
    ),
    suite: 'operations',
    timeout: 120,
  )
endforeach

test(
  'operations_pairs',
  executable(
    'test_pairs',
    'test_pairs.c',
    '../../../ext/operations/pairs.c',
    include_directories: include_directories('../../../ext'),
    dependencies: [server_dep, cmocka_dep],
  ),
  suite: 'operations',
)
