"""`label()` and `operation()` as decorators. A function stays of the kind that it was."""

from __future__ import annotations

import functools
import inspect
import sys

from liveflame._operations._calls import current

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, AsyncGenerator, Callable, Generator

    from liveflame._operations._calls import Block, Scope


def decorate(block: Block, function: Any) -> Any:
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(decorate(block, function.__func__))
    if not callable(function) or isinstance(function, type):
        raise TypeError(f"only a function can be decorated, not {function!r}")
    runs = function if inspect.isroutine(function) else _call_of(function)
    if inspect.iscoroutinefunction(runs):
        wrapper = _for_coroutine(block, function)
    elif inspect.isasyncgenfunction(runs):
        wrapper = _for_async_generator(block, function)
    elif inspect.isgeneratorfunction(runs):
        wrapper = _for_generator(block, function)
    else:
        wrapper = _for_function(block, function)
    return functools.wraps(function)(wrapper)


def _call_of(instance: Any) -> Any:
    return instance if isinstance(instance, functools.partial) else type(instance).__call__


def _for_function(block: Block, function: Callable[..., Any]) -> Callable[..., Any]:
    def labelled(*args: Any, **kwargs: Any) -> Any:
        with block:
            return function(*args, **kwargs)

    return labelled


def _for_coroutine(block: Block, function: Callable[..., Any]) -> Callable[..., Any]:
    async def labelled(*args: Any, **kwargs: Any) -> Any:
        with block.copy():
            return await function(*args, **kwargs)

    return labelled


class _Turns:
    """Has a generator's labels in force while it runs, and its consumer's between its items."""

    def __init__(self, scope: Scope) -> None:
        self._other: Scope | None = scope

    def __enter__(self) -> None:
        mine = current.get()
        current.set(self._other)
        self._other = mine

    def __exit__(self, kind: object, *error: object) -> None:
        # The collector closes a generator in whatever context is current, which is not ours to set.
        if kind is not GeneratorExit:
            self.__enter__()


def _for_generator(block: Block, function: Callable[..., Any]) -> Callable[..., Any]:
    def labelled(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        inner = function(*args, **kwargs)
        scope = block.begin(current.get())
        turn = _Turns(scope)
        step, given = inner.send, None
        try:
            while True:
                try:
                    with turn:
                        item = [step(given)]  # in a list, so that we do not keep it alive
                except StopIteration as stop:
                    return stop.value
                try:
                    step, given = inner.send, (yield item.pop())
                except GeneratorExit:
                    inner.close()
                    raise
                except BaseException as error:
                    step, given = inner.throw, error
        finally:
            given = None  # an exception there would be a cycle through this frame
            scope.finish()

    return labelled


def _for_async_generator(block: Block, function: Callable[..., Any]) -> Callable[..., Any]:
    async def labelled(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        inner = function(*args, **kwargs)
        scope = block.begin(current.get())
        turn = _Turns(scope)
        step, given = _first_step, inner
        try:
            while True:
                try:
                    with turn:
                        item = [await step(given)]
                except StopAsyncIteration:
                    return
                try:
                    step, given = inner.asend, (yield item.pop())
                except GeneratorExit:
                    await inner.aclose()
                    raise
                except BaseException as error:
                    step, given = inner.athrow, error
        finally:
            given = None
            scope.finish()

    return labelled


def _first_step(inner: AsyncGenerator[Any, Any]) -> Any:
    """Hides it from the loop, which at shutdown would close it and its wrapper at once."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda _: None)
    try:
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
