foreach name : ['calls', 'counts', 'limits']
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
