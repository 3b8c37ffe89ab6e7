configure_file(output: 'release.h', configuration: {'LF_RELEASE': '"@0@"'.format(meson.project_version())})

server_sources += files(
  'death.c',
  'notebook_cells.c',
  'endpoint.c',
  'enum_names.c',
  'filter_text.c',
  'integration_notes.c',
  'problem.c',
  'record.c',
  'stacks.c',
  'user_code.c',
)
