server_include = include_directories('.')
server_libraries = [
  dependency('threads'),
  dependency('libmicrohttpd', version: '>=0.9.71'),
  dependency('libwebsockets', version: '>=4.0'),
  dependency('libcjson', version: '>=1.7.13'),
  dependency('gnutls'),
  dependency('zlib'),
  meson.get_compiler('c').find_library('dl', required: false),
  meson.get_compiler('c').find_library('m', required: false),
]

server_sources = files('ending.c', 'server.c')
subdir('base')
subdir('model')
subdir('store')
subdir('analysis')
subdir('formats')
subdir('profiler')
subdir('recorder')
subdir('cluster')
subdir('api')
subdir('http')

server_dep = declare_dependency(
  link_with: static_library(
    'server',
    server_sources,
    include_directories: server_include,
    dependencies: server_libraries,
    pic: true,
  ),
  include_directories: server_include,
  dependencies: server_libraries,
)
