py.install_sources(
  '__init__.py',
  '__main__.py',
  '_attach/__init__.py',
  '_attach/client.py',
  '_attach/debugger.py',
  '_attach/entry.py',
  '_attach/in_gdb.py',
  '_attach/remote.py',
  '_attach/target.py',
  '_boot/__init__.py',
  '_boot/sitecustomize.py',
  '_boot/startup.py',
  '_boot/workers.py',
  '_cli.py',
  '_run_command.py',
  '_control.py',
  '_doctor/__init__.py',
  '_doctor/probe.py',
  '_doctor/report.py',
  '_endpoint.py',
  '_extension.py',
  '_family.py',
  '_greenlets.py',
  '_identity.py',
  '_launch.py',
  '_loader.py',
  '_launch_watchdog.py',
  '_native.pyi',
  '_options.py',
  '_output.py',
  '_push.py',
  '_registry.py',
  '_server.py',
  '_stderr.py',
  'py.typed',
  subdir: 'liveflame',
  preserve_path: true,
)

py.install_sources('liveflame.pth')
subdir('_demo')
subdir('_integrations')
subdir('_operations')
subdir('_terminal')

shared_module(
  'thread',
  '_attach/thread.c',
  name_prefix: '',
  dependencies: [py.dependency().as_system(), dependency('threads')],
  install: true,
  install_dir: py.get_install_dir() / 'liveflame' / '_attach',
)

shared_module(
  'preload',
  '_boot/preload.c',
  name_prefix: '',
  dependencies: [py.dependency().as_system(), dependency('dl')],
  install: true,
  install_dir: py.get_install_dir() / 'liveflame' / '_boot',
)
