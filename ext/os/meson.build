ext_sources += files(
  'alarm.c',
  'cgroup.c',
  'imports.c',
  'memory.c',
  'memory_gather.c',
  'mutex.c',
  'object_set.c',
  'perf.c',
  'thread_info.c',
  'timer.c',
)
