ext_sources += files(
  'sampler.c',
  'session.c',
)

subdir('accounting')
subdir('calls')
subdir('capture')
subdir('detectors')
subdir('heap')
subdir('native')
subdir('tasks')
subdir('threads')
