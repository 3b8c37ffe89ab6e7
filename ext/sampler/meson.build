ext_sources += files(
  'sampler.c',
  'session.c',
  'state.c',
)

subdir('accounting')
subdir('calls')
subdir('capture')
subdir('detectors')
subdir('native')
subdir('tasks')
subdir('threads')
