foreach name : ['allocation_draw', 'duty_cycle', 'live_set']
  test(
    'heap_' + name,
    executable(
      'test_heap_' + name,
      'test_' + name + '.c',
      meson.project_source_root() / 'ext/sampler/heap' / name + '.c',
      include_directories: '../../../ext',
      dependencies: [server_dep, cmocka_dep],
    ),
    suite: 'heap',
  )
endforeach
