"""Tells of a module once the program has imported it, and never imports one itself."""

from __future__ import annotations

import _thread
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any, Callable

_callbacks: dict[str, list[Callable[[ModuleType], None]]] = {}
_half_imported: set[str] = set()
_just_run: set[str] = set()  # importlib has yet to mark these as done


def when_imported(name: str, callback: Callable[[ModuleType], None]) -> None:
    """Call back once: now, or as soon as the module's code has run."""
    waiting = _callbacks.setdefault(name, [])
    if callback not in waiting:
        waiting.append(callback)
    if _FINDER not in sys.meta_path:
        # It is never taken out: an import on another thread would then skip the finder after it.
        sys.meta_path.insert(0, _FINDER)
    if _is_ready(name):
        _call_back(name, sys.modules[name])
    elif sys.modules.get(name) is not None:
        _half_imported.add(name)


def catch_up() -> None:
    """Tell of the modules whose import had begun before we could watch it, and is over."""
    for name in list(_half_imported):
        if _is_ready(name):
            _call_back(name, sys.modules[name])


def _is_ready(name: str) -> bool:
    module = sys.modules.get(name)
    # Any attribute would make a lazy module load itself.
    if module is None or type(module).__name__ == "_LazyModule":
        return False
    return name in _just_run or not getattr(
        getattr(module, "__spec__", None), "_initializing", False
    )


def _call_back(name: str, module: ModuleType) -> None:
    _half_imported.discard(name)
    for callback in _callbacks.pop(name, ()):
        callback(module)


class _Loader:
    """Stands in for the real loader until the module's code runs."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._real: Any = spec.loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._real, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._real
        self._real.exec_module(module)
        _just_run.add(self._spec.name)
        try:
            _call_back(self._spec.name, module)
        finally:
            _just_run.discard(self._spec.name)
        catch_up()


class _Finder:
    """Finds nothing of its own."""

    def __init__(self) -> None:
        self._asking: set[tuple[int, str]] = set()  # another such finder may ask all others, too

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        # importlib holds its global lock here, so we catch up only once this module has run.
        has_news = _half_imported and any(map(_is_ready, list(_half_imported)))
        question = _thread.get_ident(), name
        if not (has_news or name in _callbacks) or question in self._asking:
            return None
        self._asking.add(question)
        try:
            finders = (finder for finder in list(sys.meta_path) if hasattr(finder, "find_spec"))
            spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        finally:
            self._asking.discard(question)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec)  # type: ignore[assignment]
        return spec


_FINDER = _Finder()
