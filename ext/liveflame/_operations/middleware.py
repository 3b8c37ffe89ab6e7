"""What the WSGI and the ASGI middleware share."""

from __future__ import annotations

from liveflame._integrations import follow_routes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable


class Middleware:
    """Has the public attributes of the application that it wraps."""

    _TAKES = ""

    def __init__(self, app: Callable[..., Any]) -> None:
        if not callable(app):
            raise TypeError(f"{self._TAKES}, not {app!r}")
        self.app = app
        follow_routes()

    def __getattr__(self, name: str) -> Any:
        if name == "app" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.app, name)
