server_sources += files(
  'file_names.c',
  'folder.c',
  'http_post.c',
  'output.c',
  'prune.c',
  'push_rules.c',
  'pusher.c',
  'recorder.c',
  'stderr_log.c',
)
