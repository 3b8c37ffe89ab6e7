test(
  'link',
  executable(
    'test_link',
    '../net/client.c',
    '../net/fake_sampler.c',
    '../net/fixture.c',
    'test_link.c',
    include_directories: '../net',
    dependencies: [server_dep, cmocka_dep],
  ),
  timeout: 120,
)
