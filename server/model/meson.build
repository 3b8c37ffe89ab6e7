server_sources += files(
  'enum_names.c',
  'integration_notes.c',
  'problem.c',
  'record.c',
  'stacks.c',
)
