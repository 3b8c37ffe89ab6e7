"""Starts the profiler inside the program's interpreter, before the program, and leaves no trace.

`_launch.py` puts this directory first on PYTHONPATH, so `site` imports this file. A module loaded
here would hide the program's own of that name: use only what `site` has loaded, and built-ins.
"""

from __future__ import annotations

import os
import sys

_PREFIX = "_LIVEFLAME_RUN_"  # as in _launch.py
_HERE = os.path.dirname(__file__)


def _restore() -> dict[str, str]:
    """Undo the launcher's changes, and return what it handed over."""
    if _HERE in sys.path:
        sys.path.remove(_HERE)
    sys.path_importer_cache.pop(_HERE, None)
    names = [name for name in os.environ if name.startswith(_PREFIX)]
    handed = {name[len(_PREFIX) :]: os.environ.pop(name) for name in names}
    if "PYTHONPATH" in handed:
        os.environ["PYTHONPATH"] = handed["PYTHONPATH"]
    elif handed:
        os.environ.pop("PYTHONPATH", None)
    return handed


def _serve(flags: dict[str, str]) -> None:
    # The launcher may have found this package by a path that the program does not have.
    sys.path.insert(0, os.path.dirname(os.path.dirname(_HERE)))
    try:
        from liveflame import _options, _server, _stderr
    finally:
        del sys.path[0]
    try:
        _server.open_server(_options.Settings(flags, as_flags=True))
    except Exception as error:
        _stderr.say(_stderr.describe(error))
        # `site` would print an exception and run the program, and makes SystemExit a fatal error.
        os._exit(2 if isinstance(error, ValueError) else 1)


def _main() -> None:
    handed = _restore()
    del sys.modules[__name__]
    try:
        # The user's takes our place. If it is missing or fails, `site` sees that as it would have.
        __import__("sitecustomize")
    finally:
        # A subinterpreter starts with the first sys.path, and so comes here with nothing handed.
        if handed:
            _serve(handed)


_main()
