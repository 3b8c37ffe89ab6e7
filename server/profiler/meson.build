server_sources += files(
  'collection.c',
  'identity.c',
  'process_table.c',
  'profiler.c',
  'silent_children.c',
  'vitals.c',
  'whole_profile.c',
)
