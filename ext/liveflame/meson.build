py.install_sources(
  '__init__.py',
  '_native.pyi',
  'py.typed',
  subdir: 'liveflame',
  preserve_path: true,
)
