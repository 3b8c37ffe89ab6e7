ext_sources += files(
  'delegates.c',
  'hot_tasks.c',
  'listing.c',
  'locations.c',
  'pacer.c',
  'parents.c',
  'probe.c',
  'scan.c',
  'tasks.c',
)
