ext_sources += files(
  'deadlocks/cycles.c',
  'deadlocks/deadlocks.c',
  'deadlocks/waiters.c',
  'stalls/gil.c',
  'stalls/loop.c',
  'stalls/spin.c',
  'stalls/stalls.c',
)
