server_sources += files(
  'assets.c',
  'control.c',
  'convert.c',
  'disk_read.c',
  'lists.c',
  'local_calls.c',
  'parameters_parse.c',
  'parameters_read.c',
  'profiles.c',
  'query.c',
  'reply.c',
  'routes.c',
  'source.c',
)

openapi = import('fs').read('openapi.json').replace('\\', '\\\\').replace('"', '\\"')
server_sources += configure_file(
  input: 'openapi.c.in',
  output: 'openapi.c',
  configuration: {'DOCUMENT': openapi.replace('\n', '\\n"\n"')},
)
