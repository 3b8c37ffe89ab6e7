py.install_sources(
  '__init__.py',
  'client.py',
  'commands.py',
  'diff.py',
  'dump.py',
  'folder.py',
  'frames.py',
  'runs.py',
  'screen.py',
  'significance.py',
  'target.py',
  subdir: 'liveflame/_terminal',
)
