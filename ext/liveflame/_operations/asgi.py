"""Makes each request of an ASGI application an operation."""

from __future__ import annotations

from liveflame._operations._calls import begin_asgi_in_middleware
from liveflame._operations.middleware import Middleware

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Awaitable, Callable


class ASGIMiddleware(Middleware):
    """Wrap an ASGI 3 application: each request becomes an operation, named by method and route.

    A call ends when its reply begins, and a WebSocket's when it is accepted or refused. What the
    application does after that keeps the name.
    """

    _TAKES = "ASGIMiddleware takes an ASGI application"
    app: Callable[..., Awaitable[None]]

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        request = begin_asgi_in_middleware(scope)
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


def _has_length(start: Any) -> bool:
    """A reply that has none is a stream, whose first piece may be long in coming."""
    headers = start.get("headers")
    if isinstance(headers, (list, tuple)):  # any other iterable may be good for one pass only
        for header in headers:
            if isinstance(header, (list, tuple)) and header and header[0] in _LENGTH:
                return True
    return False


_LENGTH = (b"content-length", b"Content-Length")
