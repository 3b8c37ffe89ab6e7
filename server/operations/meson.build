server_sources += files(
  'calls.c',
  'ingest.c',
  'operations.c',
  'profile.c',
  'reading.c',
  'table.c',
  'tallies.c',
)
