ext_sources += files(
  'contention/contention.c',
  'contention/holders.c',
  'contention/waiters.c',
  'deadlocks/cycles.c',
  'deadlocks/deadlocks.c',
  'deadlocks/examine.c',
  'deadlocks/report.c',
  'stalls/cpu_wait.c',
  'stalls/gil.c',
  'stalls/loop.c',
  'stalls/spin.c',
  'stalls/stalls.c',
)
