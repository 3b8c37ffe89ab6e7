"""Says so if the command of `run -- COMMAND` runs no Python.

The launcher is gone once it has become the command, so a detached process watches instead. It
leaves as soon as the first Python calls it off.
"""

from __future__ import annotations

import _socket
import os
import time

from liveflame._family import identity
from liveflame._stderr import say

_PATIENCE = 30.0
_INTERVAL = 0.02
_CAUSES = (
    "it may run no Python, or run it with -S, with a cleared environment, "
    "or with -I, -E or a PYTHONPATH of its own where liveflame is not installed"
)


def start(command: str) -> str:
    """Returns the name for `_family.call_off_launch_watchdog`."""
    name = f"liveflame-run-{os.urandom(8).hex()}"
    watched = os.getpid()
    # A container's first process adopts every orphan, and would find a child that it never had.
    if watched == 1:
        return name
    try:
        listener = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
        try:
            listener.bind("\0" + name)
            middle = os.fork()
            if not middle:
                try:
                    os.setsid()
                    if not os.fork():
                        _watch(listener, watched, command)
                finally:
                    os._exit(0)
            os.waitpid(middle, 0)
        finally:
            listener.close()
    except OSError:
        pass  # a hint is no reason to keep the command from running
    return name


def _watch(listener: _socket.socket, pid: int, command: str) -> None:
    os.chdir("/")
    for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {2, listener.fileno()}:
        os.closerange(descriptor, descriptor + 1)
    listener.settimeout(_INTERVAL)
    deadline = time.monotonic() + _PATIENCE
    while True:
        ended = not identity(pid)
        try:
            listener.recv(1)
            return
        except _socket.timeout:
            pass
        if ended:
            return say(f"{command!r} ended before any Python loaded the profiler; {_CAUSES}")
        if time.monotonic() > deadline:
            return say(f"no Python in {command!r} has loaded the profiler yet; {_CAUSES}")
