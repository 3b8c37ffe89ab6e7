"""Profiles itself, in a process that may crash, and prints each finding as it comes.

A finding is a line of JSON: a topic, and then its facts or an `error`.
"""

from __future__ import annotations

import asyncio
import json
import os
import socket
import threading
import time
from contextlib import contextmanager
from typing import Any, BinaryIO, Callable, Iterator

import liveflame
from liveflame._extension import extension
from liveflame._options import Settings
from liveflame._server import check
from liveflame._stderr import describe

_TIMEOUT = 5.0
_ENOUGH = 50_000  # microseconds
_UPGRADE = (
    "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA=="
)
_TEXT_FRAME = b"\x81"
_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def _extension() -> dict[str, Any]:
    return {"path": extension.__file__}


def _listening() -> dict[str, Any]:
    # A test is no reason to listen on the network.
    host = Settings({}, as_flags=False).get("host")
    if host in _LOOPBACK_FOR:
        host = os.environ["LIVEFLAME_HOST"] = _LOOPBACK_FOR[host]
    try:
        check(Settings({"port": 0}, as_flags=False))
    finally:
        for name in ("TOKEN", "TOKEN_FILE", "TLS_CERT", "TLS_KEY"):
            os.environ.pop(f"LIVEFLAME_{name}", None)
    token = os.urandom(16).hex()
    with liveflame.serve(port=0, token=token) as server:
        authority = server.url.split("/")[2]
        address = (host, int(authority.rpartition(":")[2]))
        headers = f"Host: {authority}\r\nAuthorization: Bearer {token}"
        with _request(address, f"GET /api/v1/status HTTP/1.0\r\n{headers}", 200):
            pass
        try:
            stream = f"GET /api/v1/stream HTTP/1.1\r\n{headers}\r\n{_UPGRADE}"
            with _request(address, stream, 101) as reply:
                if reply.read(1) != _TEXT_FRAME:
                    raise RuntimeError("no message came")
        except (OSError, RuntimeError) as error:
            raise RuntimeError(f"the live stream does not open: {describe(error)}") from None
    return {"host": host}


@contextmanager
def _request(address: tuple[str, int], head: str, status: int) -> Iterator[BinaryIO]:
    """Gives what follows the headers of the reply, which must have that status."""
    with socket.create_connection(address, _TIMEOUT) as client, client.makefile("rb") as reply:
        client.sendall(f"{head}\r\n\r\n".encode())
        first = reply.readline()
        while reply.readline().strip():
            pass
        if first.split()[1:2] != [b"%d" % status]:
            body = reply.read1().decode(errors="replace")
            raise RuntimeError(f"its own request was refused: {body}")
        yield reply


def _get(route: str, **query: str) -> Any:
    return json.loads(extension.call("GET", f"/api/v1/{route}", list(query.items()))[1])


async def _count_tasks() -> int:
    return int(_get("tasks")["total"])


def _spin() -> None:
    for _ in range(200_000):
        pass


def _park(lock: threading.Lock) -> None:
    lock.acquire()


def _weight(mode: str, function: str) -> int:
    lines = liveflame.export("folded", mode=mode).decode().splitlines()
    return sum(int(line.rpartition(" ")[2]) for line in lines if f";{function} (" in line)


def _sampling() -> dict[str, Any]:
    lock = threading.Lock()
    lock.acquire()
    parked = threading.Thread(target=_park, args=(lock,), daemon=True)
    parked.start()
    liveflame.start()
    deadline = time.monotonic() + _TIMEOUT
    running = waiting = 0
    while min(running, waiting) < _ENOUGH and time.monotonic() < deadline:
        _spin()
        running, waiting = _weight("cpu", "_spin"), _weight("wall", "_park")
    threads = _get("threads", native="true")["threads"]
    row: dict[str, Any] = next((each for each in threads if each["id"] == parked.native_id), {})
    unwound = sum("native" in frame for frame in row.get("stack", ()))
    reads, spares_waits, tick = extension.facts()
    found = {"running": running, "parked": waiting, "state": row.get("state"), "unwound": unwound}
    found["tasks"] = asyncio.run(_count_tasks())
    return {**liveflame.status(), **found, "reads": reads, "spares": spares_waits, "tick": tick}


def _perf() -> dict[str, Any]:
    with liveflame.serve(port=0, capture="perf", hz=1000):
        liveflame.start()
        # A thread is given its perf event only once it has worked.
        end = time.thread_time() + _ENOUGH / 1e6
        while time.thread_time() < end:
            _spin()
            status = liveflame.status()
    return status


def _try(topic: str, find: Callable[[], dict[str, Any]]) -> bool:
    try:
        facts = find()
    except Exception as error:
        facts = {"error": describe(error)}
    print("\n" + json.dumps([topic, facts]), flush=True)
    return "error" not in facts


def main() -> None:
    if _try("extension", _extension):
        _try("listening", _listening)
        _try("sampling", _sampling)
        _try("perf", _perf)
