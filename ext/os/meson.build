ext_sources += files(
  'alarm.c',
  'cgroup.c',
  'gather.c',
  'kernel.c',
  'memory.c',
  'perf.c',
  'register.c',
  'task.c',
  'timer.c',
)
