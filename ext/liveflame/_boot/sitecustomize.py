"""Starts the profiler inside the program's interpreter, before the program, and steps aside.

`_launch.py` puts this directory first on PYTHONPATH, so `site` imports this file, in any Python 3.6
or later. A module loaded here would hide the program's own of that name: use only what `site` has
loaded, and built-ins.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HANDED = "_LIVEFLAME_RUN_"  # as in _options.py
_HERE = os.path.dirname(__file__)


def _run_file(name: str) -> "dict[str, Any]":
    """The globals of one of our files, without importing the package."""
    path = os.path.join(os.path.dirname(_HERE), name + ".py")
    loader = sys.modules["_frozen_importlib_external"].SourceFileLoader(name, path)
    names = {"__name__": name, "__file__": path}
    exec(loader.get_code(name), names)
    return names


def _restore_environment() -> "dict[str, str]":
    """Undo the launcher's changes, and return what it handed over."""
    names = [name for name in os.environ if name.startswith(_HANDED)]
    handed = {name[len(_HANDED) :]: os.environ.pop(name) for name in names}
    if "PYTHONPATH" in handed:
        os.environ["PYTHONPATH"] = handed["PYTHONPATH"]
    else:
        os.environ.pop("PYTHONPATH", None)
    return handed


def _start_script(flags: "dict[str, str]") -> None:
    # The launcher may have found this package by a path that the program does not have.
    if "liveflame" not in sys.modules:
        _run_file("_loader")["import_ours"]()
    from liveflame._boot import startup

    startup.for_script(flags)


def _start_command() -> None:
    """The variables stay, since this Python may yet exec the real service."""
    if getattr(sys.modules.get("liveflame._boot.startup"), "decided", False):
        return
    family = _run_file("_family")
    is_first = family["may_start"]()
    if not family["is_eligible"]() or not (is_first or family["may_join"]()):
        return
    family["call_off_launch_watchdog"](os.environ[_HANDED + "COMMAND"])
    try:
        _run_file("_loader")["load"]()
        from liveflame._boot import startup

        startup.for_command()
    except Exception as error:
        if is_first:
            stderr = _run_file("_stderr")
            stderr["say"]("not profiling: " + stderr["describe"](error))


def _main() -> None:
    if _HERE in sys.path:
        sys.path.remove(_HERE)
    sys.path_importer_cache.pop(_HERE, None)
    # A subinterpreter starts with the first sys.path, and so comes here with nothing handed.
    flags = _restore_environment() if _HANDED + "SCRIPT" in os.environ else None
    sys.modules.pop(__name__, None)  # it is not there under preload.c
    try:
        # The user's takes our place. If it is missing or fails, `site` sees that as it would have.
        __import__("sitecustomize")
    finally:
        if flags:
            _start_script(flags)
        elif _HANDED + "COMMAND" in os.environ:
            _start_command()


_main()
