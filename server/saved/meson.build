server_sources += files(
  'convert.c',
  'errand.c',
  'fields.c',
  'folder.c',
  'herald.c',
  'load.c',
  'names.c',
  'parts.c',
  'prune.c',
  'recorder.c',
  'samples.c',
  'tree.c',
)
