ext_sources += files(
  'mixer.c',
  'native.c',
)
