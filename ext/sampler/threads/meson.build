ext_sources += files(
  'discovery.c',
  'idle.c',
  'poll.c',
  'thread_rows.c',
  'thread_table.c',
  'tickless.c',
  'tickless_policy.c',
)
