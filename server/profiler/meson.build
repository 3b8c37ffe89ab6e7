server_sources += files(
  'collect.c',
  'profiler.c',
  'whole_profile.c',
)
