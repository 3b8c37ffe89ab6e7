# The parts of the extension that need no interpreter.
ext_root = meson.project_source_root() / 'ext'
ext_parts = static_library(
  'ext_parts',
  ext_root / 'os/maps.c',
  ext_root / 'os/safe_read.c',
  ext_root / 'os/safe_read_padded.c',
  ext_root / 'os/greenlet_set.c',
  ext_root / 'os/thread_info.c',
  ext_root / 'os/timer.c',
  ext_root / 'python/lines.c',
  ext_root / 'python_command.c',
  ext_root / 'sampler/accounting/batch.c',
  ext_root / 'sampler/accounting/ledger.c',
  ext_root / 'sampler/accounting/own_cost.c',
  ext_root / 'sampler/native/mixer.c',
  ext_root / 'os/perf.c',
  ext_root / 'sampler/capture/tick_audit.c',
  ext_root / 'sampler/capture/cpu_timer.c',
  ext_root / 'sampler/capture/perf_timer.c',
  ext_root / 'sampler/threads/poll_policy.c',
  ext_root / 'sampler/capture/ring.c',
  include_directories: '../../../ext',
  dependencies: server_dep,
)

foreach name : ['cgroup', 'cpu_timer', 'cpu_wait', 'ledger', 'lines', 'mixer', 'greenlet_set', 'os', 'poll_policy', 'python_command', 'ring', 'tick_audit']
  test(
    'ext_' + name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      include_directories: '../../../ext',
      link_with: ext_parts,
      dependencies: [server_dep, cmocka_dep],
    ),
    suite: 'ext',
    timeout: 120,
  )
endforeach
