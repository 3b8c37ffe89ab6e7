ext_sources += files(
  'cgroup.c',
  'gather.c',
  'kernel.c',
  'memory.c',
  'register.c',
  'task.c',
  'timer.c',
)
