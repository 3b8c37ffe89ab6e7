routes_support = static_library(
  'routes_support',
  'otlp_reader.c',
  'pprof_reader.c',
  'support.c',
  dependencies: [server_dep, cmocka_dep],
)

foreach name : ['exports', 'json', 'origin', 'pprof', 'production', 'rules', 'source']
  test(
    'routes_' + name,
    executable(
      'test_routes_' + name,
      'test_' + name + '.c',
      c_args: [
        '-DPROFILE_V1="@0@"'.format(meson.current_source_dir() / 'profile_v1.json'),
        '-DRULE_VECTORS="@0@"'.format(meson.project_source_root() / 'tests/rule_vectors.json'),
      ],
      link_with: [routes_support, store_rig],
      link_args: name == 'source' ? ['-Wl,--wrap=read'] : [],
      dependencies: [server_dep, cmocka_dep],
    ),
    suite: 'api',
    timeout: 120,
  )
endforeach
