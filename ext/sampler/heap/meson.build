ext_sources += files(
  'blocks.c',
  'breakdown.c',
  'hook_bypass.c',
  'allocation_draw.c',
  'duty_cycle.c',
  'heap.c',
  'hook_keeper.c',
  'intake.c',
  'live_set.c',
  'native_hooks.c',
  'python_hooks.c',
)
