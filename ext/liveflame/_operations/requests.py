"""One HTTP request as a call, whose name comes once the framework has routed it."""

from __future__ import annotations

from contextvars import ContextVar

from liveflame._operations._calls import UNROUTED, current, operation

TYPE_CHECKING = False
if TYPE_CHECKING:
    from liveflame._operations._calls import Block, Scope

_METHODS = frozenset("CONNECT DELETE GET HEAD OPTIONS PATCH POST PUT QUERY TRACE".split())
_blocks: dict[str, Block] = {}

handling: ContextVar[Request | None] = ContextVar("liveflame.request", default=None)


def method_name(method: object) -> str:
    """A client may send any word, and must not be able to use up the names."""
    return method if isinstance(method, str) and method in _METHODS else "OTHER"


def is_handled(source: object) -> bool:
    """Whether a middleware further out has made a request of this environ or scope."""
    request = handling.get()
    return request is not None and request.source == id(source)


class Request:
    __slots__ = ("_method", "_outer", "_prefix", "scope", "source")

    def __init__(self, method: str, source: object) -> None:
        # A server may begin a connection's next request in a copy of the last one's context.
        earlier = handling.get()
        self._outer: Scope | None = current.get() if earlier is None else earlier._outer
        self._method = method
        self._prefix: str | None = ""
        self.source = id(source)
        block = _blocks.get(method)
        if block is None:
            block = _blocks[method] = operation(f"{method} {UNROUTED}")
        self.scope = block.begin(self._outer)

    def mount(self, prefix: str) -> None:
        """It is passed on to the application under this template."""
        if self._prefix is not None:
            self._prefix += prefix
            self.scope.rename(f"{self._method} {self._prefix}/{{path}}")

    def route(self, template: str) -> None:
        """The first route stands: a view may call another application in the same process."""
        if self._prefix is not None:
            self.scope.rename(f"{self._method} {self._prefix}{template}")
            self._prefix = None

    def close(self) -> None:
        self.source = 0
        self._prefix = None
        self.scope.finish()
