"""The start of the profiler during `site`, from `liveflame.pth` or from our `sitecustomize`."""

from __future__ import annotations

import os
import time

from liveflame import _family
from liveflame._boot.workers import WORKER
from liveflame._extension import extension
from liveflame._options import HANDED, Settings, switch
from liveflame._output import keep_if_newer
from liveflame._server import join, open_or_join, open_server
from liveflame._stderr import describe, say

# `site` runs a virtual environment's .pth files twice, and our `sitecustomize` after them.
decided = False


def from_pth() -> None:
    global decided  # noqa: PLW0603
    if decided or HANDED + "SCRIPT" in os.environ:
        return
    decided = True
    try:
        if not _family.is_eligible():
            return
        if _family.COMMAND in os.environ:
            # The command may have set a PYTHONPATH of its own, or given Python -E.
            _family.call_off_launch_watchdog(os.environ[_family.COMMAND])
            for_command()
        else:
            _for_variable()
    except Exception as error:
        say(f"not profiling: {describe(error)}")


def _join() -> bool:
    return _family.may_join() and join()


def _for_variable() -> None:
    is_first = _family.may_start()
    if not _join() and is_first and _is_asked_for() and not _family.has_profiled_ancestor():
        open_or_join(Settings({}, as_flags=False))
        _follow_exec({})


def for_command() -> None:
    is_first = _family.may_start()
    flags = {k[len(HANDED) :]: text for k, text in os.environ.items() if k.startswith(HANDED)}
    # The program's children would inherit it, and some of those run as other users.
    os.environ.pop(HANDED + "token", None)
    if not _join() and is_first:
        settings = Settings(flags, as_flags=True)
        open_or_join(settings)
        if not _follow_exec(flags) and settings.get("output") and extension.role() != WORKER:
            keep_if_newer(settings.get("output"), float(flags["BEGAN"]))


def for_script(flags: dict[str, str]) -> None:
    global decided  # noqa: PLW0603
    decided = True
    try:
        settings = Settings(flags, as_flags=True)
        port = open_server(settings).url.rpartition(":")[2].rstrip("/")
        same_port = {"port": port} if port.isdigit() and not settings.get("unix_socket") else {}
        _follow_exec(
            {**settings.texts(), **same_port, "COMMAND": "exec", "BEGAN": str(time.time())}
        )
    except Exception as error:
        say(describe(error))
        # `site` would print an exception and run the program, and makes SystemExit a fatal error.
        os._exit(2 if isinstance(error, ValueError) else 1)


def _follow_exec(flags: dict[str, str]) -> bool:
    """What this process execs is then as the command of `run FLAGS -- COMMAND`."""
    variables = "".join(f"{HANDED}{name}={text}\0" for name, text in flags.items())
    preload = os.path.join(os.path.dirname(__file__), "preload.so")
    return extension.follow_exec(os.fsencode(variables), os.fsencode(preload))


def _is_asked_for() -> bool:
    text = os.environ.get("LIVEFLAME") or "0"
    asked = switch(text)
    if asked is None:
        raise ValueError(f"LIVEFLAME must be 1 or 0, not {text!r}")
    return asked
