ext_sources += files(
  'chains.c',
  'delegates.c',
  'hot.c',
  'listing.c',
  'locations.c',
  'pacer.c',
  'parents.c',
  'probe.c',
  'scan.c',
  'tasks.c',
)
