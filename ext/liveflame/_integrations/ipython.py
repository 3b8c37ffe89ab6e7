"""IPython's cells, by their number and with their source."""

from __future__ import annotations

import linecache
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

    from liveflame._integrations.integration import Integration


def _hook_cells(integration: Integration, compiler: ModuleType) -> None:
    integration.after(compiler, "CachingCompiler.cache", _add_cell)
    shells = sys.modules.get("IPython.core.interactiveshell")
    shell: Any = getattr(getattr(shells, "InteractiveShell", None), "_instance", None)
    for file in list(_numbers(shell.compile)) if shell is not None else ():
        _add_cell(shell.compile, file)


def _numbers(compiler: Any) -> dict[str, int]:
    """Before IPython 8, a cell's number is not kept."""
    return getattr(compiler, "_filename_map", {})


def _add_cell(compiler: Any, file: str) -> None:
    profiler = sys.modules.get("liveflame._native")
    number = _numbers(compiler).get(file)
    if profiler is not None and number is not None:
        source = "".join(linecache.getlines(file)).encode(errors="replace")
        profiler.add_cell(os.fsencode(file), number, source)


HOOKS = {"IPython.core.compilerop": _hook_cells}
