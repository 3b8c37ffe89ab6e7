configure_file(output: 'release.h', configuration: {'LF_RELEASE': '"@0@"'.format(meson.project_version())})

server_sources += files(
  'admission.c',
  'batch_requests.c',
  'family.c',
  'forward_calls.c',
  'handoff.c',
  'hub.c',
  'owner_link.c',
  'relay_calls.c',
  'spool.c',
  'takeover.c',
  'wire.c',
  'worker_link.c',
)
