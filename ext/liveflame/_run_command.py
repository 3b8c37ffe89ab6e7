"""`run -- COMMAND`: replaces this process by the command, whose Python starts the profiler."""

from __future__ import annotations

import errno
import os
import sys
import time

from liveflame import _family, _launch_watchdog
from liveflame._boot.workers import Ticket
from liveflame._launch import environment_with
from liveflame._options import Settings
from liveflame._server import check
from liveflame._stderr import say


def launch_command(words: list[str], flags: dict[str, str]) -> int:
    """Returns, with a shell's status, only if the command could not be started."""
    settings = Settings(flags, as_flags=True)
    path = _find(words[0])
    if not path:
        hint = f"; for a Python script, use liveflame run {words[0]}"
        say(f"command not found: {words[0]!r}{hint if words[0].endswith('.py') else ''}")
        return 127
    # This process will never want `ssl`, so `_extension.py` need not load it first.
    sys.modules.setdefault("_ssl", None)  # type: ignore[arg-type]
    # Later there is no refusing: the command is under way by the time that its Python starts.
    check(settings)
    environment = environment_with({**settings.texts(), "BEGAN": str(time.time())})
    if settings.get("children"):  # so that Pythons which start side by side share a page too
        environment[_family.TICKET] = Ticket.new(settings).text
    environment[_family.COMMAND] = watchdog = _launch_watchdog.start(words[0])

    # Python ignores these two, and a command that is not Python would go on doing so.
    signal = sys.modules["_signal"]
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        _execute(path, words, environment)
    except OSError as error:
        _family.call_off_launch_watchdog(watchdog)
        missing = error.errno == errno.ENOENT
        cause = "the interpreter that it names is missing" if missing else error.strerror
        say(f"cannot run {words[0]!r}: {cause}")
        return 127 if missing else 126
    raise AssertionError("exec returned")


def _find(name: str) -> str | None:
    if "/" in name:
        return name if os.path.exists(name) else None
    places = os.environ.get("PATH", os.defpath).split(os.pathsep)
    files = [path for place in places if os.path.isfile(path := os.path.join(place or ".", name))]
    return next((path for path in files if os.access(path, os.X_OK)), files[0] if files else None)


def _execute(path: str, words: list[str], environment: dict[str, str]) -> None:
    try:
        os.execve(path, words, environment)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
        with open(path, "rb") as file:
            if b"\0" in file.read(128):
                raise
        # A script with no #! line, which a shell would run too.
        os.execve("/bin/sh", ["sh", path, *words[1:]], environment)
