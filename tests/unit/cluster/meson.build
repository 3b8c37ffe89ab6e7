test(
  'link',
  executable(
    'test_link',
    '../http/client.c',
    '../http/fake_sampler.c',
    '../http/fixture.c',
    'test_link.c',
    include_directories: '../http',
    dependencies: [server_dep, cmocka_dep],
  ),
  timeout: 120,
)
