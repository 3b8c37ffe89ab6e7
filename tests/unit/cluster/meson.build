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

test('deaths', executable('test_deaths', 'test_deaths.c', dependencies: [server_dep, cmocka_dep]))
