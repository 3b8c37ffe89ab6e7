"""A live profiler for Python services. Importing it starts nothing.

`serve()` opens the dashboard and starts sampling. `start()`, `stop()`, `status()` and `export()`
work with or without it.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from liveflame._control import export, start, status, stop
    from liveflame._operations._calls import label, operation
    from liveflame._operations.asgi import ASGIMiddleware
    from liveflame._operations.wsgi import WSGIMiddleware
    from liveflame._server import serve

__all__ = [
    "ASGIMiddleware",
    "WSGIMiddleware",
    "export",
    "label",
    "operation",
    "serve",
    "start",
    "status",
    "stop",
]

# Each is loaded at its first use, so that the launcher of `liveflame run` loads none of them.
_LAZY = {
    **dict.fromkeys(("export", "start", "status", "stop"), "_control"),
    "label": "_operations._calls",
    "operation": "_operations._calls",
    "ASGIMiddleware": "_operations.asgi",
    "WSGIMiddleware": "_operations.wsgi",
    "serve": "_server",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'liveflame' has no attribute {name!r}")
        module = __import__(f"liveflame.{_LAZY[name]}", fromlist=[name])
        return globals().setdefault(name, getattr(module, name))

    def __dir__() -> "list[str]":
        return sorted({*globals(), *__all__} - {"TYPE_CHECKING"})
