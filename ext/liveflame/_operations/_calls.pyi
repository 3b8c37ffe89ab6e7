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

    def finish(self, source: object = ..., /) -> None:
        """End the call, unless it is over, or is a request with another `source`.

        The labels stay wherever this is current.
        """

    def close(self) -> None:
        """Finish a request, which can then no longer be routed."""

    def leave(self) -> None:
        """Close what a `begin_` function has returned, and restore what was current before it."""

    def stream(self) -> bool:
        """Keep an integration's request current until a second `leave`. False if it will not be."""

class Block:
    def __enter__(self) -> None: ...
    def __exit__(self, *error: object) -> None: ...
    def __call__(self, function: _Function, /) -> _Function: ...
    def copy(self) -> Block:
        """One that no other entry shares, and so can be left from any context."""

    def begin(self, outer: Scope | None, /) -> Scope:
        """Begin inside `outer`. The caller makes the scope current, and finishes it."""

def label(**labels: object) -> Block:
    """Label the samples of a `with` block, or of a decorated function."""

def operation(name: str) -> Block:
    """Count and time a `with` block, or the calls of a decorated function."""

def integrate(is_on: bool, /) -> None:
    """While it is off, `begin_request`, `begin_job` and `begin_query` return None."""

def begin_request(method: object, source: object, /) -> Scope | None:
    """Begin a request and make it current. None if something further out has done so.

    `source` is its environ or the like, and the method of a WebSocket is `...`.
    """

def begin_wrapped_request(method: object, source: object, /) -> Scope | None:
    """The same for a middleware."""

def current_request() -> Scope | None: ...
def route(template: str, /) -> None:
    """Name the current request, also in the samples so far. The first route stands."""

def mount(template: str, /) -> None:
    """The current request is passed on to the application under this prefix."""

def begin_job(name: str, /) -> Scope | None: ...
def begin_query(statement: object, dialect: int, /) -> Scope | None:
    """None inside another query, while sampling is off, and for what is no str or bytes."""

def set_span(trace_id: bytes, span_id: bytes, /) -> None:
    """OpenTelemetry's span in this context from now on; zeros for none."""
