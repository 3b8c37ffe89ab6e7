ext_sources += files()
