server_sources += files(
  'encoder.c',
  'folded.c',
  'json.c',
  'json_lanes.c',
  'json_lists.c',
  'json_profile.c',
  'status.c',
  'stream.c',
)
