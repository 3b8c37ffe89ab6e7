ext_sources += files(
  'follow.c',
  'report.c',
  'waits.c',
)
