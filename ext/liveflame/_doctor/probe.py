"""Profiles itself, in a process that may crash, and prints each finding as it comes.

A finding is a line of JSON: a topic, and then its facts or an `error`.
"""

from __future__ import annotations

import json
import os
import socket
import threading
import time
from typing import Any, Callable

import liveflame
from liveflame._extension import extension
from liveflame._options import Settings
from liveflame._server import check
from liveflame._stderr import describe

_PATIENCE = 5.0
_ENOUGH = 50_000  # microseconds
_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def _extension() -> dict[str, Any]:
    return {"path": extension.__file__}


def _listening() -> dict[str, Any]:
    # A test is no reason to listen for strangers.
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
        with socket.create_connection(address, _PATIENCE) as client, client.makefile("rb") as reply:
            client.sendall(f"GET /api/v1/status HTTP/1.0\r\n{headers}\r\n\r\n".encode())
            head, _, body = reply.read().partition(b"\r\n\r\n")
    if head.split()[1:2] != [b"200"]:
        raise RuntimeError(f"its own request was refused: {body.decode(errors='replace')}")
    return {"host": host}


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
    deadline = time.monotonic() + _PATIENCE
    running = waiting = 0
    while min(running, waiting) < _ENOUGH and time.monotonic() < deadline:
        _spin()
        running, waiting = _weight("cpu", "_spin"), _weight("wall", "_park")
    threads = json.loads(extension.call("GET", "/api/v1/threads", [("native", "true")])[1])[
        "threads"
    ]
    row: dict[str, Any] = next((each for each in threads if each["id"] == parked.native_id), {})
    unwound = sum("native" in frame for frame in row.get("stack", ()))
    reads, spares_waits, tick = extension.facts()
    found = {"running": running, "parked": waiting, "state": row.get("state"), "unwound": unwound}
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
