server_sources += files(
  'encoder.c',
  'folded.c',
  'json.c',
  'json_profile.c',
  'json_threads.c',
  'status.c',
  'stream.c',
)
