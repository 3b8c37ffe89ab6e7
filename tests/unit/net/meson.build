test(
  'net',
  executable(
    'test_net',
    'client.c',
    'fake_sampler.c',
    'fixture.c',
    'main.c',
    'test_access.c',
    'test_clients.c',
    'test_control.c',
    'test_host.c',
    'test_loss.c',
    'test_requests.c',
    'test_stream.c',
    dependencies: [server_dep, cmocka_dep],
  ),
  timeout: 120,
)
