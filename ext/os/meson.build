ext_sources += files(
  'gather.c',
  'kernel.c',
  'memory.c',
  'register.c',
  'task.c',
  'timer.c',
)
