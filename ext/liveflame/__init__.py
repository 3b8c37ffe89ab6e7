"""A live profiler for Python services."""
