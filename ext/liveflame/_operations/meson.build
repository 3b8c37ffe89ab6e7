py.install_sources(
  '__init__.py',
  '_calls.pyi',
  'asgi.py',
  'decorators.py',
  'middleware.py',
  'wsgi.py',
  subdir: 'liveflame/_operations',
)
