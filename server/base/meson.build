server_sources += files('array.c', 'budget.c', 'buffer.c', 'clock.c', 'table.c', 'thread.c', 'utf8.c')
