"""Hands the `greenlet` package to the extension, now or when the program imports it."""

from __future__ import annotations

import sys

from liveflame._extension import extension
from liveflame._integrations import imports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType


def follow() -> None:
    """Call this once the profiler exists; again is harmless."""
    package = sys.modules.get("greenlet")
    if package is not None and hasattr(package, "_C_API"):
        extension.follow_greenlets(package, True)
    else:
        imports.when_imported("greenlet", _on_import)


def _on_import(package: ModuleType) -> None:
    if hasattr(package, "_C_API"):
        extension.follow_greenlets(package, False)
