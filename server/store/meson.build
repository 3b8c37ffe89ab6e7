server_sources += files('record.c')
