project(
  'liveflame',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.1',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)

add_project_arguments('-D_GNU_SOURCE', '-fvisibility=hidden', language: 'c')

subdir('server')
subdir('ext/os/native')

if get_option('extension')
  py = import('python').find_installation(pure: false)
  subdir('web')
  subdir('ext')
endif

if get_option('unit_tests')
  subdir('tests/unit')
endif

if get_option('fuzzers') != 'none'
  subdir('tests/fuzz')
endif
