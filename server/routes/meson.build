server_sources += files(
  'control.c',
  'disk.c',
  'gather.c',
  'lists.c',
  'parameters_gather.c',
  'parameters_read.c',
  'problem.c',
  'profiles.c',
  'reply.c',
  'routes.c',
  'scope.c',
  'source.c',
)

openapi = import('fs').read('openapi.json').replace('\\', '\\\\').replace('"', '\\"')
server_sources += configure_file(
  input: 'openapi.c.in',
  output: 'openapi.c',
  configuration: {'DOCUMENT': openapi.replace('\n', '\\n"\n"')},
)
