"""Makes each request of an ASGI application an operation."""

from __future__ import annotations

from liveflame._operations._calls import current
from liveflame._operations.frameworks import hook_imported
from liveflame._operations.requests import Request, handling, is_handled, method_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Awaitable, Callable


class ASGIMiddleware:
    """Wrap an ASGI 3 application: each request becomes an operation, named by method and route.

    A call ends when its reply begins, and a WebSocket's when it is accepted or refused. What the
    application does after that keeps the name.
    """

    def __init__(self, app: Callable[[Any, Any, Any], Awaitable[None]]) -> None:
        if not callable(app):
            raise TypeError(f"ASGIMiddleware takes an ASGI application, not {app!r}")
        self.app = app
        hook_imported()

    def __getattr__(self, name: str) -> Any:
        if name == "app" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.app, name)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        kind = scope.get("type")
        if kind not in ("http", "websocket") or is_handled(scope):
            return await self.app(scope, receive, send)

        async def send_reply(message: Any) -> Any:
            if message.get("type") != "http.response.start" or not _has_length(message):
                finish()
            return await send(message)

        hook_imported()
        method = method_name(scope.get("method")) if kind == "http" else "WEBSOCKET"
        request = Request(method, scope)
        finish = request.scope.finish
        earlier, outer = handling.get(), current.get()
        handling.set(request)
        current.set(request.scope)
        try:
            return await self.app(scope, receive, send_reply)
        finally:
            request.close()
            # The collector closes an abandoned coroutine in whatever context is current.
            if handling.get() is request:
                handling.set(earlier)
                current.set(outer)


def _has_length(start: Any) -> bool:
    """A reply that has none is a stream, whose first piece may be long in coming."""
    headers = start.get("headers")
    if isinstance(headers, (list, tuple)):  # any other iterable may be good for one pass only
        for header in headers:
            if isinstance(header, (list, tuple)) and header and header[0] in _LENGTH:
                return True
    return False


_LENGTH = (b"content-length", b"Content-Length")
