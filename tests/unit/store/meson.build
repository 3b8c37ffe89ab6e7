store_rig = static_library('store_rig', 'client.c', 'rig.c', dependencies: [server_dep, cmocka_dep])

foreach name : [
  'arrays',
  'budget',
  'conditions',
  'findings',
  'hangs',
  'heap',
  'history',
  'ingest',
  'labels',
  'lanes',
  'limits',
  'listing',
  'memory_growth',
  'model',
  'model_workers',
  'native',
  'replay',
  'slow',
  'tasks',
  'timeline',
  'turned_slow',
  'traces',
  'views',
  'workers',
]
  test(
    'store_' + name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      # A test writes a record's fields up to the last that it is about.
      c_args: '-Wno-missing-field-initializers',
      link_with: store_rig,
      dependencies: [server_dep, cmocka_dep],
    ),
    suite: 'store',
    timeout: 120,
  )
endforeach

executable(
  'bench_store',
  'bench_store.c',
  link_with: store_rig,
  dependencies: [server_dep, cmocka_dep],
)
