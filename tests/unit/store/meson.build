store_rig = static_library('store_rig', 'client.c', 'rig.c', dependencies: [server_dep, cmocka_dep])

foreach name : [
  'budget',
  'encode',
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
      c_args: '-DPROFILE_V1="@0@"'.format(meson.current_source_dir() / 'profile_v1.json'),
      link_with: store_rig,
      dependencies: [server_dep, cmocka_dep],
    ),
    suite: 'store',
    timeout: 120,
  )
endforeach
