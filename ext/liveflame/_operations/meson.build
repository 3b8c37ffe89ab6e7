py.install_sources(
  '__init__.py',
  '_calls.pyi',
  'asgi.py',
  'decorators.py',
  'wsgi.py',
  subdir: 'liveflame/_operations',
)
