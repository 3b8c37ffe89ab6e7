"""Our side of an attach: sets off `entry.py` in the target, and talks to it."""

from __future__ import annotations

import errno
import marshal
import os
import select
import socket
import struct
import time
from typing import Any, Iterator

from liveflame._attach import NotPython, Refusal, remote
from liveflame._attach.debugger import ENTRY, Debugger, find_gdb
from liveflame._attach.target import Target, children_of
from liveflame._family import identity, is_resource_tracker

_LOADER = os.path.join(os.path.dirname(os.path.dirname(ENTRY)), "_loader.py")
_INTERVAL = 0.02
# `sys.remote_exec` does not wake a main thread that waits. After this long, gdb has a go.
_REMOTE_EXEC_PATIENCE = 0.3
_START_PATIENCE = 30.0


def attach(pid: int, flags: dict[str, str], timeout: float) -> tuple[str, bool, str]:
    """Returns the dashboard's address, whether it is new, and its family's ticket if it has one.

    Raises Refusal.
    """
    reply = _request(pid, {"flags": flags}, timeout)
    return _printable(reply["url"]), bool(reply["new"]), str(reply.get("ticket", ""))


def attach_descendants(
    pid: int, ticket: str, timeout: float
) -> Iterator[tuple[int, Refusal | None]]:
    """Has each Python that descends from the process join its family. Yields those that have
    joined, and those that could not with the reason.

    They are stopped one at a time, so that the others go on serving. A parent goes before its
    children are listed, since what it starts from then on joins by itself.
    """
    for child in children_of(pid):
        if child == os.getpid():
            continue
        try:
            is_wanted = not is_resource_tracker(child)
            if is_wanted and _request(child, {"ticket": ticket}, timeout)["new"]:
                yield child, None
        except NotPython:
            pass
        except Refusal as refusal:
            if identity(child):  # one that has ended meanwhile is no news
                yield child, refusal
        yield from attach_descendants(child, ticket, timeout)


def _request(pid: int, request: dict[str, object], timeout: float) -> dict[str, Any]:
    target = Target(pid)
    target.check_can_read([ENTRY, _LOADER])
    deadline = time.monotonic() + timeout
    with _listen(target) as listener, _summon(target, listener, deadline) as guest:
        try:
            guest.send(marshal.dumps({"loader": _LOADER, **request}, 2))
            _receive(guest, deadline, _hung(pid))
            guest.send(b"!")
            late = "it took the request but has not answered; the dashboard may yet open"
            return _receive(guest, time.monotonic() + _START_PATIENCE, late)
        except ConnectionError:
            raise Refusal("it hung up; it may have ended") from None


def _listen(target: Target) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    try:
        listener.bind(f"\0liveflame-attach-{target.own_pid}")  # as in entry.py
        listener.listen()
    except OSError as error:
        listener.close()
        if error.errno == errno.EADDRINUSE:
            raise Refusal("another attach to it is under way; try again after that") from None
        raise
    return listener


def _summon(target: Target, listener: socket.socket, deadline: float) -> socket.socket:
    """Returns the target's connection."""
    who = identity(target.pid)
    gdb = find_gdb()
    is_asked = remote.ask(target, ENTRY)
    if not is_asked and not gdb:
        raise Refusal(
            "that takes gdb, which is not installed; install it (apt install gdb). Only from "
            "Python 3.14, with liveflame on the same version as the target, is it not needed"
        )
    gdb_at = time.monotonic() + (_REMOTE_EXEC_PATIENCE if is_asked else 0)
    debugger = None
    is_sent = False
    trouble = None if gdb else Refusal("it is not installed")
    try:
        while time.monotonic() < deadline:
            try:
                if gdb and not trouble and time.monotonic() >= gdb_at:
                    if is_asked and not debugger and target.is_asleep():
                        remote.withdraw(target, ENTRY)
                    debugger = debugger or Debugger(gdb, target)
                    is_sent = is_sent or debugger.has_succeeded()
            except Refusal as refusal:
                if not is_asked:
                    raise
                trouble = refusal
                remote.ask(target, ENTRY)
            guest = _accept(listener, target.pid)
            if guest:
                return guest
            if identity(target.pid) != who:
                raise Refusal("it has ended")
    finally:
        if is_asked:
            remote.withdraw(target, ENTRY)
        if debugger:
            debugger.close()
    if trouble:
        raise Refusal(
            f"its main thread ran no Python in time, and gdb could not help ({trouble}). If it is "
            f"idle, send it work while you attach. {_outside_reader(target.pid)}"
        )
    if is_sent:
        raise Refusal(_hung(target.pid))
    raise Refusal(
        "its main thread reached no safe point in time, and it runs on as it was. Try a longer "
        f"--timeout. {_outside_reader(target.pid)}"
    )


def _accept(listener: socket.socket, pid: int) -> socket.socket | None:
    if not select.select([listener], [], [], _INTERVAL)[0]:
        return None
    guest = listener.accept()[0]
    if struct.unpack("3i", guest.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0] == pid:
        return guest
    guest.close()
    return None


def _receive(guest: socket.socket, deadline: float, if_late: str) -> dict[str, Any]:
    if not select.select([guest], [], [], max(deadline - time.monotonic(), 1))[0]:
        raise Refusal(if_late)
    try:
        message: dict[str, Any] = marshal.loads(guest.recv(1 << 16))
    except EOFError:
        raise ConnectionError from None
    if "error" in message:
        raise Refusal(_printable(message["error"]))
    return message


def _printable(text: object) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in str(text))


def _hung(pid: int) -> str:
    return (
        "it reached no safe point to run Python in time: a thread keeps the GIL or an import lock. "
        f"It runs on as it was. {_outside_reader(pid)}"
    )


def _outside_reader(pid: int) -> str:
    return f"If it is hung, use an outside reader, such as py-spy dump --pid {pid}"
