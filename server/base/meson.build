server_sources += files('budget.c', 'buffer.c', 'clock.c', 'thread.c')
