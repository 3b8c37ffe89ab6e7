ext_sources += files(
  'follow.c',
  'queries.c',
  'report.c',
  'waits.c',
)
