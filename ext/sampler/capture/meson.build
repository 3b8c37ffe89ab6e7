ext_sources += files(
  'tick_audit.c',
  'capture.c',
  'cpu_timer.c',
  'perf_timer.c',
  'ring.c',
  'status_notes.c',
  'wake_main_thread.c',
  'watchdog.c',
)
