server_sources += files(
  'parameters_gather.c',
  'parameters_read.c',
  'problem.c',
  'reply.c',
  'routes.c',
)
