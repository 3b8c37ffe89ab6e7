server_sources += files(
  'file_names.c',
  'folder.c',
  'prune.c',
  'recorder.c',
  'stderr_log.c',
)
