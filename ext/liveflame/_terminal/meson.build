py.install_sources(
  '__init__.py',
  subdir: 'liveflame/_terminal',
)
