"""The small extension that holds labels and counts calls, with or without the profiler."""

from contextvars import ContextVar
from typing import Any, Callable, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

OTHER_DIALECT: int
SQLITE: int
POSTGRESQL: int
MYSQL: int
current: ContextVar[Scope | None]

class Scope:
    """The labels in force, and the call that began with them."""

    def finish(self) -> None:
        """End the call, unless it is over. The labels stay wherever this is current."""

    def finish_if_from(self, source: object, /) -> None:
        """The same, if it is the request that was begun with this `source`."""

    def close(self) -> None:
        """Finish a request, which can then no longer be routed."""

    def leave(self) -> None:
        """Close what a `begin_` function has returned, and restore what was current before it."""

    def stream(self) -> bool:
        """Keep an integration's request current until a second `leave`. False if it will not be."""

class QueryRun:
    def leave(self) -> None:
        """End the run, as dropping the last reference does."""

class Block:
    def __enter__(self) -> None: ...
    def __exit__(self, *error: object) -> None: ...
    def __call__(self, function: _Function, /) -> _Function: ...
    def copy(self) -> Block:
        """One that no other entry shares, and so can be left from any context."""

    def begin(self, outer: Scope | None, /) -> Scope:
        """Begin inside `outer`. The caller makes the scope current, and finishes it."""

class Wrapper:
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def turn_off(self) -> None:
        """From now on, only pass each call on."""

def wrap(
    function: Callable[..., Any] | None,
    before: Callable[..., object] | None,
    after: Callable[[Any, Any], object] | None,
    fail: Callable[[Exception], None],
    /,
) -> Wrapper:
    """`before` gets the arguments, and may return a scope or a query, which ends with the call.

    `after` gets the first argument and the result. Their exceptions go to `fail`. Without a
    function, a call returns what `before` does.
    """

def label(**labels: object) -> Block:
    """Label the samples of a `with` block, or of a decorated function."""

def operation(name: str) -> Block:
    """Count and time a `with` block, or the calls of a decorated function."""

def integrate(is_on: bool, /) -> None:
    """While it is off, the `begin_` functions return None, but for the middlewares'."""

def begin_request(method: object, source: object, /) -> Scope | None:
    """Begin a request and make it current. None if something further out has done so.

    `source` is its environ or the like, and the method of a WebSocket is `...`.
    """

def begin_wsgi(app: object, environ: object, start_response: object, /) -> Scope | None:
    """The same, given the arguments of a WSGI application's `__call__`."""

def begin_asgi(scope: object, /) -> Scope | None:
    """The same. None also for a scope that is neither HTTP nor a WebSocket."""

def begin_wsgi_in_middleware(environ: object, /) -> Scope | None: ...
def begin_asgi_in_middleware(scope: object, /) -> Scope | None: ...
def current_request() -> Scope | None: ...
def route(template: str, /) -> None:
    """Name the current request, also in the samples so far. The first route stands."""

def mount(template: str, /) -> None:
    """The current request is passed on to the application under this prefix."""

def begin_job(name: str, /) -> Scope | None: ...
def begin_query(statement: object, dialect: int, /) -> QueryRun | None:
    """None inside another query, while sampling is off, and for what is no str or bytes."""

def set_span(trace_id: bytes, span_id: bytes, /) -> None:
    """OpenTelemetry's span in this context from now on; zeros for none."""
