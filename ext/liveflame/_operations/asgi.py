"""Makes each request of an ASGI application an operation."""

from __future__ import annotations

from liveflame._integrations import follow_routes
from liveflame._operations._calls import begin_wrapped_request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Awaitable, Callable

    from liveflame._operations._calls import Scope


class ASGIMiddleware:
    """Wrap an ASGI 3 application: each request becomes an operation, named by method and route.

    A call ends when its reply begins, and a WebSocket's when it is accepted or refused. What the
    application does after that keeps the name.
    """

    def __init__(self, app: Callable[[Any, Any, Any], Awaitable[None]]) -> None:
        if not callable(app):
            raise TypeError(f"ASGIMiddleware takes an ASGI application, not {app!r}")
        self.app = app
        follow_routes()

    def __getattr__(self, name: str) -> Any:
        if name == "app" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.app, name)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        request = begin_asgi(begin_wrapped_request, scope)
        if request is None:
            return await self.app(scope, receive, send)

        async def send_reply(message: Any) -> Any:
            if message.get("type") != "http.response.start" or not _has_length(message):
                request.finish()
            return await send(message)

        try:
            return await self.app(scope, receive, send_reply)
        finally:
            request.leave()


def begin_asgi(begin: Callable[[object, object], Scope | None], scope: Any) -> Scope | None:
    kind = scope.get("type")
    if kind == "http":
        return begin(scope.get("method"), scope)
    return begin(..., scope) if kind == "websocket" else None


def _has_length(start: Any) -> bool:
    """A reply that has none is a stream, whose first piece may be long in coming."""
    headers = start.get("headers")
    if isinstance(headers, (list, tuple)):  # any other iterable may be good for one pass only
        for header in headers:
            if isinstance(header, (list, tuple)) and header and header[0] in _LENGTH:
                return True
    return False


_LENGTH = (b"content-length", b"Content-Length")
