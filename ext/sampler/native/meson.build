ext_sources += files(
  'mixer.c',
  'native.c',
  'non_python_threads.c',
)
