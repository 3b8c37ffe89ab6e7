"""A live profiler for Python services. Importing it starts nothing.

`serve()` opens the dashboard and starts sampling. `start()`, `stop()`, `status()` and `export()`
work with or without it.
"""

from liveflame._control import export, start, status, stop
from liveflame._server import serve

__all__ = ["export", "serve", "start", "status", "stop"]
