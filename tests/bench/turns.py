"""turns.py WORK SINK TOOL...: prints the CPU time of some work under each tool, in each turn.

Where a process's memory lies changes its speed by several percent. So the work is set up once, and
each tool gets a fork of that.

The services are called without a socket, which leaves out time that no tool slows.
"""

from __future__ import annotations

import ast
import ctypes
import io
import json
import multiprocessing
import os
import random
import sys
import time
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Callable

import inside
from services import measured

Work = Callable[[], object]

WARM_UP, TURN = 0.3, 0.16  # seconds of CPU time
# liveflame takes some seconds to learn the code, and what only churns.
SETTLING_TURNS, TURNS = 12, 9
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def make_json() -> Work:
    rows = [{"id": n, "name": f"row {n}", "tags": [n, str(n)]} for n in range(2000)]
    return lambda: json.loads(json.dumps(rows))


def make_objects() -> Work:
    class Point:
        def __init__(self, x: int) -> None:
            self.x, self.name = x, str(x)

    return lambda: [Point(n) for n in range(10_000)]


def make_ast() -> Work:
    source = Path(json.decoder.__file__).read_text()
    return lambda: ast.parse(source)


def make_template() -> Work:
    from django.conf import settings
    from django.template import Context, Engine

    settings.configure(USE_I18N=False)
    template = Engine().from_string("{% for r in rows %}<li>{{ r.name|upper }}</li>{% endfor %}")
    rows = [{"name": f"row {n}"} for n in range(300)]
    return lambda: template.render(Context({"rows": rows}))


def call_wsgi(application: Any, path: str) -> None:
    from wsgiref.util import setup_testing_defaults

    environment = {"PATH_INFO": path, "wsgi.input": io.BytesIO()}
    setup_testing_defaults(environment)
    statuses = []
    reply = application(environment, lambda status, *_: statuses.append(status))
    assert b"".join(reply)
    assert statuses == ["200 OK"]
    reply.close()


def make_flask() -> Work:
    from flask import Flask

    app = Flask(__name__)
    app.get("/orders/<int:order>")(measured)
    return lambda: call_wsgi(app, "/orders/7")


def make_bookshop() -> Work:
    from bookshop import application

    return lambda: call_wsgi(application, "/api/books/")


def make_fastapi() -> Work:
    import uvloop
    from fastapi import FastAPI

    app, loop = FastAPI(), uvloop.new_event_loop()
    scope = {"type": "http", "method": "GET", "path": "/orders/7", "query_string": b""}

    async def order(number: int) -> Any:
        return measured(number)

    async def receive() -> Any:
        return {"type": "http.request"}

    async def send(message: Any) -> None:
        assert message.get("status", 200) == 200

    async def requests() -> None:
        for _ in range(10):
            await app({**scope, "headers": []}, receive, send)

    app.get("/orders/{number}")(order)
    return lambda: loop.run_until_complete(requests())


def seconds_each(work: Work, seconds: float) -> float:
    began, count = time.process_time(), 0
    while (used := time.process_time() - began) < seconds:
        work()
        count += 1
    return used / count


def keep_free_memory() -> list[bytes]:
    """Keeps both allocators from giving memory back, for as long as the result lives.

    Whether a loop does that in each round depends on every other allocation, a tool's imports too,
    and changes its speed by up to a half.
    """
    for setting in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
        ctypes.CDLL(None).mallopt(setting, 32 << 20)
    return [bytes(400) for _ in range(150_000)][::1000]


def fork_for(work: Work, tool: str, sink: str) -> Connection:
    """The child works for as long as it is told, and answers with the seconds that one took."""
    ours, theirs = multiprocessing.Pipe()
    if not os.fork():
        try:
            inside.start_variant(tool, sink)
            while seconds := theirs.recv():
                theirs.send(seconds_each(work, seconds))
        except Exception:
            traceback.print_exc()
        os._exit(0)
    theirs.close()
    return ours


def take_turn(child: Connection, seconds: float) -> float:
    child.send(seconds)
    return float(child.recv())


def main(name: str, sink: str, *tools: str) -> None:
    work = globals()[f"make_{name}"]()
    _in_every_arena = keep_free_memory()
    seconds_each(work, WARM_UP)
    children = {tool: fork_for(work, tool, sink) for tool in tools}
    for child in children.values():
        take_turn(child, WARM_UP)
    # In turns too: after a long pause, liveflame takes the process for an idle one.
    for _ in range(SETTLING_TURNS):
        for tool in (name for name in tools if name.startswith("liveflame")):
            take_turn(children[tool], WARM_UP)
    for _ in range(TURNS):
        turn = {tool: take_turn(children[tool], TURN) for tool in random.sample(tools, len(tools))}
        print(json.dumps(turn), flush=True)
    for child in children.values():
        child.send(0)
        os.wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
