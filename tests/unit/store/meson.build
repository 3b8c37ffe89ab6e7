store_rig = static_library('store_rig', 'client.c', 'rig.c', dependencies: [server_dep, cmocka_dep])

foreach name : [
  'budget',
  'findings',
  'hangs',
  'ingest',
  'lanes',
  'limits',
  'listing',
  'model',
  'native',
  'tasks',
]
  test(
    'store_' + name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      link_with: store_rig,
      dependencies: [server_dep, cmocka_dep],
    ),
    suite: 'store',
    timeout: 120,
  )
endforeach
