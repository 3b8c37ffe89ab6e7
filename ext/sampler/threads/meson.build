ext_sources += files(
  'collect.c',
  'cpu_time.c',
  'discovery.c',
  'events.c',
  'idle.c',
  'poll.c',
  'poll_policy.c',
  'pools.c',
  'positions.c',
  'settlement.c',
  'thread_table.c',
  'threads.c',
)
