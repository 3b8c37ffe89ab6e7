py.install_sources(
  '__init__.py',
  'client.py',
  'commands.py',
  'dump.py',
  'folder.py',
  'frames.py',
  'screen.py',
  'target.py',
  subdir: 'liveflame/_terminal',
)
