"""`liveflame attach`: has a running process start the profiler.

    client.py   here: listens on a socket, sets off `entry.py` in the target, and sends the request
    target.py   here: what /proc says about the target, and why we cannot attach
    remote.py   here: `sys.remote_exec`
    debugger.py here: runs gdb, for a target that `sys.remote_exec` does not reach
    in_gdb.py   in gdb: has the target load `thread.c`, at a point where that is safe
    thread.c    in the target: a new thread, which takes the GIL as any other and runs `entry.py`
    entry.py    in the target: calls the client back, and serves if it is still there

The request lives only in the client, so it ends with the client however that ends. What is left in
the target then finds no one to call, and does nothing. No file is written that has a name.
"""


class Refusal(Exception):
    """Why we cannot attach, and what to do about it."""


class NotPython(Refusal):
    """The process is some other program."""
