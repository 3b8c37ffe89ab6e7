server_sources += files(
  'file_names.c',
  'folder.c',
  'output.c',
  'prune.c',
  'recorder.c',
  'stderr_log.c',
)
