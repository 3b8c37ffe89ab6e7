"""Runs `in_gdb.py` in gdb."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile

from liveflame._attach import Refusal
from liveflame._attach.target import Target

_HERE = os.path.dirname(os.path.realpath(__file__))
ENTRY = os.path.join(_HERE, "entry.py")
_LIBRARY = os.path.join(_HERE, "thread.so")
_VERDICT = "liveflame-verdict:"  # as in in_gdb.py
# The target's files must not have gdb run scripts, or fetch anything.
_SETTINGS = ("auto-load off", "debug-file-directory", "confirm off", "auto-solib-add off")


def find_gdb() -> str | None:
    return shutil.which("gdb")


class Debugger:
    """gdb is never killed, since it may be in the middle of a call in the target.

    It has a session of its own, out of reach of Ctrl-C, and leaves when its stdin is closed.
    """

    def __init__(self, gdb: str, target: Target) -> None:
        target.check_untraced()
        target.check_can_read([_LIBRARY])
        job = {"pid": target.pid, "interpreter": target.interpreter}
        job.update(library=_LIBRARY, entry=ENTRY)
        ours = ("PYTHON", "LIVEFLAME", "_LIVEFLAME", "DEBUGINFOD")
        environment = {k: v for k, v in os.environ.items() if not k.startswith(ours)}
        command = [gdb, "-nx", "-batch", *(f"-iex=set {setting}" for setting in _SETTINGS)]
        # Unlike a pipe, this takes gdb's output after we have gone. It has no name.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [*command, "-x", os.path.join(_HERE, "in_gdb.py")],
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            cwd="/",
            env={**environment, "_LIVEFLAME_JOB": json.dumps(job)},
            start_new_session=True,
        )

    def has_succeeded(self) -> bool:
        """False while it is still trying. Raises Refusal if it has failed."""
        if self._process.poll() is None:
            return False
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").splitlines()
        verdicts = [line[len(_VERDICT) :] for line in lines if line.startswith(_VERDICT)]
        if not verdicts:
            raise Refusal(
                f"gdb failed ({' '.join(lines[-2:]) or 'in silence'}); "
                "it must be a full gdb, with Python scripting"
            )
        if verdicts[-1]:
            raise Refusal(verdicts[-1])
        return True

    def close(self) -> None:
        """Waits for it to let go of the target."""
        try:
            self._process.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            pass
        self._log.close()
