"""The small extension that holds labels and counts calls, with or without the profiler."""

from contextvars import ContextVar
from typing import Any, Callable, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

UNROUTED: str
current: ContextVar[Scope | None]

class Scope:
    """The labels in force, and the call that began with them."""

    def finish(self) -> None:
        """End the call, unless it is over. The labels stay wherever this is current."""

    def rename(self, name: str, /) -> None:
        """Rename the call, also in the scopes and samples that were made inside it."""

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
