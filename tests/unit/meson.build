cmocka_dep = dependency('cmocka')

subdir('store')
subdir('net')
subdir('ext')
subdir('native')
