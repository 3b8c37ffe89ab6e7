deadlock_sources = files()
