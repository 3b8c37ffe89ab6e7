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

scoreboard = '../../../ext/operations/'
foreach name, sources : {
  'pairs': [scoreboard + 'label_pairs.c'],
  'sql': [scoreboard + 'sql.c', scoreboard + 'sql_tokens.c'],
  'tallies': [scoreboard + 'label_pairs.c', scoreboard + 'post_calls.c', scoreboard + 'queries.c'],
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
