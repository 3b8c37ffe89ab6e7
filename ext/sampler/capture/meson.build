ext_sources += files(
  'capture.c',
  'cpu_timer.c',
  'events.c',
  'perf_timer.c',
  'ring.c',
  'status_notes.c',
  'wake_main_thread.c',
)
