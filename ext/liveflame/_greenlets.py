"""Hands the `greenlet` package to the extension, now or when the program imports it."""

from __future__ import annotations

import sys

from liveflame._extension import extension

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


def follow() -> None:
    """Call this once the profiler exists; again is harmless."""
    package = sys.modules.get("greenlet")
    if package is not None and hasattr(package, "_C_API"):
        _hand_over(package, has_run=True)
    elif _FINDER not in sys.meta_path:
        # It is never taken out: an import on another thread would then skip the finder after it.
        sys.meta_path.insert(0, _FINDER)


def _hand_over(package: ModuleType, has_run: bool) -> None:
    extension.follow_greenlets(package, has_run)


class _Loader:
    """Stands in for the real loader until the package's code runs."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._real: Any = spec.loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._real, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._real
        self._real.exec_module(module)
        _hand_over(module, has_run=False)


class _Finder:
    """Finds nothing of its own."""

    def __init__(self) -> None:
        self._is_asking = False  # another such finder may ask all the others, too

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "greenlet" or self._is_asking:
            return None
        self._is_asking = True
        try:
            finders = (finder for finder in list(sys.meta_path) if hasattr(finder, "find_spec"))
            spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        finally:
            self._is_asking = False
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec)  # type: ignore[assignment]
        return spec


_FINDER = _Finder()
