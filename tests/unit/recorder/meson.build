saved_rig = static_library(
  'saved_rig',
  'clock.c',
  'rig.c',
  '../http/fake_sampler.c',
  c_args: '-DSAVED_TESTS="@0@"'.format(meson.current_source_dir()),
  dependencies: [server_dep, cmocka_dep],
)

# Each test replaces the functions that are listed for it.
foreach name, wraps : {
  'folder': ['open64', 'fdatasync'],
  'load': [],
  'push_rules': [],
  'pusher': ['clock_gettime', 'lf_http_post_send'],
  'recorder': ['clock_gettime', 'fdatasync'],
  'text': [],
}
  link_args = []
  foreach function : wraps
    link_args += '-Wl,--wrap=' + function
  endforeach
  test(
    'saved_' + name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      link_with: saved_rig,
      link_args: link_args,
      dependencies: [server_dep, cmocka_dep],
    ),
    suite: 'recorder',
    timeout: 120,
  )
endforeach
