# The script fails the build if a file that could be served is not listed here.
web_assets = custom_target(
  'web_assets',
  input: files(
    'index.html',
  ),
  output: 'web_assets.c',
  command: [py, files('embed.py'), '@OUTPUT@', '@INPUT@'],
)
