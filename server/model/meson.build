server_sources += files(
  'enum_names.c',
  'problem.c',
  'record.c',
  'stacks.c',
)
