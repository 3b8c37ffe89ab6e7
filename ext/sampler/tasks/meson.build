ext_sources += files(
  'chains.c',
  'listing.c',
  'parents.c',
  'places.c',
  'survey.c',
  'tasks.c',
)
