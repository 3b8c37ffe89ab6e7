# pack.py names the sources that it has read in the depfile.
web_packed = custom_target(
  'web_packed',
  input: 'pack.py',
  output: ['index.html', 'main.css', 'main.js', 'offline.html'],
  depfile: 'packed.d',
  command: [py, '@INPUT@', '@OUTDIR@', '@DEPFILE@'],
)

web_assets = custom_target(
  'web_assets',
  input: [web_packed, 'icon.svg'],
  output: 'web_assets.c',
  command: [py, files('embed.py'), '@OUTPUT@', '@INPUT@'],
)
