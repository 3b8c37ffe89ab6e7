configure_file(output: 'release.h', configuration: {'LF_RELEASE': '"@0@"'.format(meson.project_version())})

server_sources += files(
  'family.c',
  'farewell.c',
  'forward.c',
  'hub.c',
  'member.c',
  'kin.c',
  'questions.c',
  'relay.c',
  'search.c',
  'uplink.c',
  'wire.c',
)
