server_sources += files(
  'collection.c',
  'identity.c',
  'process_stat.c',
  'process_table.c',
  'profiler.c',
  'silent_children.c',
  'whole_profile.c',
)
