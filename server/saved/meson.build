server_sources += files(
  'convert.c',
  'errand.c',
  'fields.c',
  'folder.c',
  'load.c',
  'names.c',
  'parts.c',
  'prune.c',
  'samples.c',
  'tree.c',
)
