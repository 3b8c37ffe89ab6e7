"""The one way in which a library is hooked: a failure of ours turns it off, and raises nothing."""

from __future__ import annotations

import functools
import sys
from types import FunctionType

from liveflame._integrations import imports
from liveflame._operations._calls import Wrapper, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any, Callable, Mapping

    from liveflame._operations._calls import QueryRun, Scope

    Begin = Callable[..., "Scope | QueryRun | None"]
    Hook = Callable[["Integration", ModuleType], None]

_CO_COROUTINE = 0x80


class UnknownVersionError(Exception):
    pass


class Integration:
    def __init__(self, name: str) -> None:
        self.name = name
        self.is_on = True
        self._followed: set[tuple[str, Hook]] = set()
        self._undoing: list[Callable[[], object]] = []

    def check_version(self, package: ModuleType, majors: range) -> None:
        """A library that does not say its version is known by having what we hook."""
        # Flask warns of a `__version__` that is asked for.
        version = vars(package).get("__version__", vars(package).get("version"))
        major = version.partition(".")[0] if isinstance(version, str) else ""
        if major.isdigit() and int(major) not in majors:
            raise UnknownVersionError(f"version {version} is not known")

    def follow(self, hooks: Mapping[str, Hook]) -> None:
        """Call each hook once its module is imported."""
        for name, hook in hooks.items():
            if (name, hook) not in self._followed:
                self._followed.add((name, hook))
                imports.when_imported(name, self.guarded(functools.partial(hook, self)))

    def turn_off(self) -> None:
        self.is_on = False
        while self._undoing:
            self._undoing.pop()()

    def fail(self, error: Exception) -> None:
        """Raises an interruption again. A lack of stack or memory is the program's own, too."""
        if _is_interruption(error):
            raise error
        if not self.is_on or isinstance(error, (RecursionError, MemoryError)):
            return
        self.turn_off()
        # Another error's message could quote the program's data.
        is_known = isinstance(error, UnknownVersionError)
        reason = str(error) if is_known else f"a hook raised {type(error).__name__}"
        profiler = sys.modules.get("liveflame._native")
        if profiler is not None:
            note = f"{self.name}: turned off, because {reason}"
            profiler.add_integration_note(note.encode(errors="replace"))

    def _hooked(self, function: Any, before: Any = None, after: Any = None) -> Wrapper:
        wrapper = wrap(function, before, after, self.fail)
        self._undoing.append(wrapper.turn_off)
        if not self.is_on:
            wrapper.turn_off()
        return wrapper

    def guarded(self, hook: Callable[..., object]) -> Wrapper:
        """A call returns None if the hook fails, or the integration is off."""
        return self._hooked(None, hook)

    def connect(self, signal: Any, receiver: Callable[..., object]) -> None:
        """For Celery's signals, whose receivers must have a signature."""
        guarded = self.guarded(receiver)

        def receive(**keywords: object) -> None:
            guarded(**keywords)

        signal.connect(receive, weak=False)
        self._undoing.append(lambda: signal.disconnect(receive))

    def replace(self, owner: Any, path: str, wrapper_of: Callable[[Any], Any]) -> None:
        """`path` is a function of the module `owner`, or `Class.method`."""
        *classes, name = path.split(".")
        for part in classes:
            owner = vars(owner).get(part)
        original: Any = vars(owner).get(name) if owner is not None else None
        # Another tool may have wrapped it in an object of its own.
        if type(original) is not FunctionType and not hasattr(original, "__wrapped__"):
            raise UnknownVersionError(f"this version has no {path}")
        inner = _as_function(original) if classes else original
        wrapper = functools.wraps(original)(wrapper_of(inner))
        setattr(owner, name, wrapper)

        def undo() -> None:
            # Beneath another's wrapper ours stays, and only passes the call on.
            if vars(owner).get(name) is wrapper:
                setattr(owner, name, original)

        self._undoing.append(undo)

    def before(self, owner: Any, path: str, hook: Callable[..., None]) -> None:
        """Call `hook` with the arguments."""
        self.replace(owner, path, lambda original: self._hooked(original, hook))

    def after(self, owner: Any, path: str, hook: Callable[[Any, Any], object]) -> None:
        """Call `hook` with the instance and the result of a method."""
        self.replace(owner, path, lambda original: self._hooked(original, None, hook))

    def around(self, owner: Any, path: str, begin: Begin) -> None:
        """Run it in the scope that `begin` makes of the arguments, if that makes one."""

        def wrapper_of(original: Any) -> Any:
            if not _is_async(original):
                return self._hooked(original, begin)
            guarded = self.guarded(begin)

            async def call(*args: Any, **kwargs: Any) -> Any:
                scope = guarded(*args, **kwargs)
                try:
                    return await original(*args, **kwargs)
                finally:
                    if scope is not None:
                        scope.leave()

            return call

        self.replace(owner, path, wrapper_of)


def _is_interruption(error: Exception) -> bool:
    """Whether a signal's handler or another thread has raised it in our hook, as time limits do."""
    frame, entry = None, error.__traceback__
    while entry is not None:
        caller, frame, entry = frame, entry.tb_frame, entry.tb_next
        # A handler is given the frame that it has interrupted.
        values: list[object] = list(frame.f_locals.values()) if caller is not None else []
        for value in values:
            if value is caller or (type(value) is tuple and any(each is caller for each in value)):
                return True
    is_in_hook = frame is not None and frame.f_globals.get("__package__") == __package__
    return is_in_hook and type(error).__module__ not in ("builtins", __name__)


def _as_function(original: Any) -> Any:
    """An object such as wrapt's is bound to the instance, as Python would have done."""
    if type(original) in (FunctionType, Wrapper) or not hasattr(original, "__get__"):
        return original

    @functools.wraps(original)
    def call(first: Any, /, *args: Any, **kwargs: Any) -> Any:
        return original.__get__(first, type(first))(*args, **kwargs)

    return call


def _is_async(function: Any) -> bool:
    """Also if another tool's plain wrapper hands the coroutine back."""
    while function is not None:
        if hasattr(function, "__code__") and function.__code__.co_flags & _CO_COROUTINE:
            return True
        function = getattr(function, "__wrapped__", None)
    return False
