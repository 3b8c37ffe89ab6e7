server_sources += files('date.c', 'glyphs.c', 'page.c', 'sections.c', 'tally.c', 'text.c')
