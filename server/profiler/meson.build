server_sources += files(
  'collection.c',
  'process_table.c',
  'profiler.c',
  'silent_children.c',
  'whole_profile.c',
)
