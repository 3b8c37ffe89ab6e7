"""`sys.remote_exec`, and taking it back."""

from __future__ import annotations

import os
import sys

from liveflame._attach.target import Target


def ask(target: Target, script: str) -> bool:
    """The target opens the script whenever it gets round to it, so it must be a file that stays."""
    try:
        vars(sys)["remote_exec"](target.pid, script)
    except (KeyError, RuntimeError, OSError, ValueError):  # mostly, another version
        return False
    return True


def withdraw(target: Target, script: str) -> None:
    """An idle target would next wake for a signal, run its handler inside the script, and so lose
    the KeyboardInterrupt or SystemExit.

    The request is a 32-bit flag and then the path, in the main thread's state, which lies among the
    interpreter's own variables. Clearing the flag is what the target itself does first.
    """
    request = (1).to_bytes(4, sys.byteorder) + os.fsencode(script) + b"\0"
    try:
        with open(f"/proc/{target.pid}/mem", "r+b", buffering=0) as memory:
            for span, permissions, path in target.mappings():
                if path == target.interpreter and "w" in permissions:
                    at = os.pread(memory.fileno(), len(span), span.start).find(request)
                    if at >= 0:
                        os.pwrite(memory.fileno(), bytes(4), span.start + at)
    except OSError:
        pass  # it has ended
