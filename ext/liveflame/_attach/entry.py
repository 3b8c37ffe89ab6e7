"""Runs in the target of `liveflame attach`, perhaps long after the client has given up.

It is run as a file, in any version of Python, and must raise nothing and print nothing. Messages
are dicts, as `marshal` writes them.
"""

import _thread
import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _socket import socket
    from typing import Any


def _call_back() -> None:
    try:
        import _socket

        client = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
        try:
            client.settimeout(10)
            client.connect(f"\0liveflame-attach-{os.getpid()}")
            # Anyone may listen on that name.
            peer = client.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
            if memoryview(peer).cast("I")[1] in (0, os.geteuid()):
                _answer(client)
        finally:
            client.close()
    except Exception:
        pass


def _answer(client: "socket") -> None:
    request = marshal.loads(client.recv(1 << 16))
    try:
        _load(request["loader"])
        # That can wait for long, behind another import. Is the request still wanted?
        client.send(marshal.dumps({}))
        if not client.recv(1):
            return
        from liveflame import _server

        reply: dict[str, Any]
        if "ticket" in request:
            reply = _server.join_if_alone(request["ticket"])
        else:
            reply = _server.open_unless_open(request["flags"])
    except Exception as error:
        reply = {"error": str(getattr(error, "strerror", None) or error)}
    client.send(marshal.dumps(reply))


def _load(path: str) -> None:
    names: dict[str, Any] = {"__name__": "_loader", "__file__": path}
    with open(path, "rb") as file:
        exec(compile(file.read(), path, "exec", dont_inherit=True), names)
    # The package may have been installed since the target started.
    sys.modules["_frozen_importlib_external"].PathFinder.invalidate_caches()
    names["load"]()


if __name__ == "liveflame-attach":  # as in thread.c
    _call_back()
else:
    # `sys.remote_exec` borrows the main thread, which may be in an import or about to get a signal.
    try:
        _thread.start_new_thread(_call_back, ())
    except RuntimeError:
        pass
