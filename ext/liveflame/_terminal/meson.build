py.install_sources(
  '__init__.py',
  'client.py',
  'commands.py',
  'control.py',
  'dump.py',
  'folder.py',
  'frames.py',
  'replicas.py',
  'screen.py',
  'target.py',
  subdir: 'liveflame/_terminal',
)
