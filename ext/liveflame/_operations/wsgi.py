"""Makes each request of a WSGI application an operation."""

from __future__ import annotations

from liveflame._operations._calls import begin_wsgi_in_middleware, current
from liveflame._operations.middleware import Middleware

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterable, Iterator

    from liveflame._operations._calls import Scope


class WSGIMiddleware(Middleware):
    """Wrap a WSGI application: each request becomes an operation, named by method and route.

    A call ends when its reply begins. What the application does to make the rest keeps the name.
    """

    _TAKES = "WSGIMiddleware takes a WSGI application"
    app: Callable[..., Iterable[bytes]]

    def __call__(self, environ: Any, start_response: Any) -> Iterable[bytes]:
        outer = current.get()
        request = begin_wsgi_in_middleware(environ)
        if request is None:
            return self.app(environ, start_response)
        exchange = _Exchange(request, outer, start_response)
        try:
            body = self.app(environ, exchange.start_response)
        except BaseException:
            request.close()
            raise
        finally:
            exchange.swap()
        if type(body) in (list, tuple) or _is_file(body, environ):
            exchange.request.close()
            return body
        if exchange.has_started:
            exchange.request.close()
        return (_SizedBody if hasattr(body, "__len__") else _Body)(body, exchange)


def _is_file(body: object, environ: Any) -> bool:
    """The server must get its own wrapper back. Where that is a function, it returns the file."""
    wrapper = environ.get("wsgi.file_wrapper")
    return isinstance(body, wrapper) if isinstance(wrapper, type) else hasattr(body, "read")


class _Exchange:
    """As a context manager, has the request's labels in force in place of the server's."""

    __slots__ = ("_other", "_start_response", "has_started", "request")

    def __init__(self, request: Scope, outer: Scope | None, start_response: Any) -> None:
        self.request = request
        self.has_started = False
        self._start_response = start_response
        self._other = outer

    def start_response(self, *args: Any, **kwargs: Any) -> Any:
        self.has_started = True
        write = self._start_response(*args, **kwargs)
        finish = self.request.finish
        if len(args) > 1 and isinstance(args[1], list) and _is_event_stream(args[1]):
            finish()

        def write_reply(data: bytes) -> Any:
            finish()
            return write(data)

        return write_reply if callable(write) else write

    def swap(self, *error: object) -> None:
        scope = current.get()
        current.set(self._other)
        self._other = scope

    __enter__ = __exit__ = swap


def _is_event_stream(headers: list[Any]) -> bool:
    for header in headers:
        if isinstance(header, tuple) and header and header[0] in ("Content-Type", "content-type"):
            return str(header[-1]).startswith("text/event-stream")
    return False


class _Body:
    __slots__ = ("_body", "_exchange")

    def __init__(self, body: Any, exchange: _Exchange) -> None:
        self._body = body
        self._exchange = exchange

    def __getattr__(self, name: str) -> Any:
        return getattr(self._body, name)

    def __iter__(self) -> Iterator[bytes]:
        try:
            with self._exchange:
                return _Pieces(iter(self._body), self._exchange)
        except BaseException:
            self._exchange.request.close()
            raise

    def close(self) -> None:
        try:
            if hasattr(self._body, "close"):
                with self._exchange:
                    self._body.close()
        finally:
            self._exchange.request.close()


class _SizedBody(_Body):
    __slots__ = ()

    def __len__(self) -> int:
        return len(self._body)


class _Pieces:
    __slots__ = ("_exchange", "_pieces")

    def __init__(self, pieces: Iterator[bytes], exchange: _Exchange) -> None:
        self._pieces = pieces
        self._exchange = exchange

    def __iter__(self) -> _Pieces:
        return self

    def __next__(self) -> bytes:
        try:
            with self._exchange:
                return next(self._pieces)
        finally:
            if self._exchange.has_started:
                self._exchange.request.close()
