"""heap_host.py WORK TOOL SINK: for each line of stdin, does some work and prints its CPU time.

The services are called without a socket, which leaves out time that heap sampling does not slow.
"""

from __future__ import annotations

import ast
import io
import json
import os
import sys
import time
from pathlib import Path
from typing import Any, Callable

import inside
from services import measured

Work = Callable[[], object]

WARM_UP, TURN = 0.5, 0.1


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


def main(name: str, tool: str, sink: str) -> None:
    inside.start_heap(tool, sink)
    work = globals()[f"make_{name}"]()
    seconds_each(work, WARM_UP)
    print("ready")
    for _ in sys.stdin:
        print(seconds_each(work, TURN))
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
