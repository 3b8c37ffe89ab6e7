"""The commands that read a profiler, or what it has saved."""
