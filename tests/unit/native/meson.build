subdir('fixtures')

native_parts = static_library(
  'native_parts',
  native_sources,
  'rig.c',
  c_args: '-DFIXTURES="' + fixture_folder + '"',
  include_directories: ['../../../ext', '../ext'],
  dependencies: [server_dep, native_dep, cmocka_dep],
)

foreach name : ['host', 'names', 'parked', 'unwind']
  test(
    'native_' + name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      include_directories: ['../../../ext', '../ext'],
      link_with: [native_parts, ext_parts],
      export_dynamic: true, # for the sanitizers' options
      dependencies: [server_dep, native_dep, cmocka_dep],
    ),
    depends: native_fixtures,
    suite: 'native',
    timeout: 120,
  )
endforeach
