foreach name : ['calls', 'counts', 'limits', 'queries', 'replay']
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

board = '../../../ext/operations/'
foreach name, sources : {
  'pairs': [board + 'pairs.c'],
  'sql': [board + 'sql.c', board + 'sql_tokens.c'],
  'tallies': [board + 'pairs.c', board + 'post.c', board + 'queries.c'],
}
  test(
    'operations_' + name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      sources,
      include_directories: include_directories('../../../ext'),
      dependencies: [server_dep, cmocka_dep],
    ),
    suite: 'operations',
  )
endforeach
