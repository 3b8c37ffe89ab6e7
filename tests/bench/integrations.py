"""integrations.py [ROUNDS]: what the integrations add to a request and a query, in nanoseconds.

Each hook is put on a stand-in for the library's function that does nothing, and is timed against
the same function under an empty hook. Then whole requests of the real frameworks are timed with the
hooks in and out: there the processor's caches are cold, and the same hooks cost several times more.
Sampling is on throughout. A row gives the median of the rounds, and their middle half.
"""

import asyncio
import io
import statistics
import sys
import time
import types
from pathlib import Path
from wsgiref.util import setup_testing_defaults

from fastapi import FastAPI
from flask import Flask as RealFlask

import liveflame
from liveflame import _integrations
from liveflame._integrations import django, flask, sqlalchemy, starlette
from liveflame._integrations.integration import Integration

CALLS = 20_000
Object = types.SimpleNamespace
SQL = 'SELECT "shop_author"."id", "shop_author"."name" FROM "shop_author" WHERE "id" = %s LIMIT 21'
MATCH, RESPONSE = Object(route="books/<int:id>"), Object(streaming=False, response=[])
START = {"type": "http.response.start", "headers": [(b"content-length", b"0")]}
BODY = {"type": "http.response.body"}


def libraries():
    class BaseHandler:
        def resolve_request(self, request):
            return MATCH

        def get_response(self, request):
            self.resolve_request(request)
            return RESPONSE

    class CursorWrapper:
        db = Object(vendor="sqlite")

        def _execute(self, sql, params):
            pass

        _executemany = _execute

    class DefaultDialect:
        name = "postgresql"

        def do_execute(self, cursor, statement, parameters, context):
            pass

    class Flask:
        def __call__(self, environ, start_response):
            flask.route("/books/<int:id>")  # as the hook on `preprocess_request` would
            self.process_response(RESPONSE)

        def process_response(self, response):
            return response

    class Route:
        path = "/books/{id}"

        async def handle(self, scope, receive, send):
            await send(START)
            await send(BODY)

    class Starlette:
        async def __call__(self, scope, receive, send):
            await self.route.handle(scope, receive, send)

        route = Route()

    WebSocketRoute, Mount = (type(name, (), {"handle": Route.handle}) for name in "AB")
    return Object(**locals(), __name__="libraries")


class EmptyHooks(Integration):
    """Hooks the same functions, and does nothing there."""

    def replace(self, owner, path, wrapper_of):
        def nothing(*args, **kwargs):
            pass

        def empty(original):
            def call(*args, **kwargs):
                nothing(*args, **kwargs)
                return original(*args, **kwargs)

            async def call_async(*args, **kwargs):
                nothing(*args, **kwargs)
                return await original(*args, **kwargs)

            return call_async if path == "Starlette.__call__" else call

        super().replace(owner, path, empty)


def uses(integration):
    library = libraries()
    for hook in (*django.ROUTES.values(), *django.HOOKS.values(), *flask.HOOKS.values()):
        hook(integration, library)
    for hook in (*starlette.ROUTES.values(), *starlette.HOOKS.values()):
        hook(integration, library)
    sqlalchemy.HOOKS["sqlalchemy.engine.default"](integration, library)
    environ = {"REQUEST_METHOD": "GET"}
    return {
        "a request, Django": calling(
            library.BaseHandler().get_response, Object(method="GET", META=environ)
        ),
        "a request, Flask": calling(library.Flask(), environ, None),
        "a request, Starlette": awaiting(library.Starlette(), {"type": "http", "method": "GET"}),
        "a query, Django": in_operation(calling(library.CursorWrapper()._execute, SQL, ())),
        "a query, SQLAlchemy": in_operation(
            calling(library.DefaultDialect().do_execute, None, SQL, (), None)
        ),
    }


def calling(function, *arguments):
    def run():
        for _ in range(CALLS):
            function(*arguments)

    return run


def in_operation(function):
    return liveflame.operation("benchmark")(function)


def awaiting(app, scope, count=CALLS):
    async def send(message):
        pass

    async def run():
        for _ in range(count):
            await app(dict(scope), None, send)

    loop = asyncio.new_event_loop()
    return lambda: loop.run_until_complete(run())


def nanoseconds(run):
    began = time.thread_time_ns()
    run()
    return time.thread_time_ns() - began


def visiting(app, paths):
    environs = [{"PATH_INFO": path, "wsgi.input": io.BytesIO()} for path in paths]
    for environ in environs:
        setup_testing_defaults(environ)

    def run():
        for environ in environs:
            app(dict(environ), lambda *reply: None).close()

    return run


def real_sites():
    """For each, a function that makes requests, and how many. Only the bookshop's do any work."""
    sys.path.append(str(Path(__file__).parents[1] / "workloads"))
    from bookshop import application

    async def book(id: int):
        return {"id": id}

    wsgi, asgi = RealFlask("site"), FastAPI()
    wsgi.get("/books/<int:id>")(lambda id: {"id": id})
    asgi.get("/books/{id}")(book)
    scope = {"type": "http", "method": "GET", "path": "/books/1"}
    scope.update(headers=[], query_string=b"")
    return {
        "Flask": (visiting(wsgi, ["/books/1"] * 200), 200),
        "FastAPI": (awaiting(asgi, scope, 200), 200),
        "bookshop.py": (visiting(application, ["/api/books/", "/api/authors/", "/catalogue/"]), 3),
    }


def with_and_without_hooks(run):
    times = {False: [], True: []}
    for is_on in (False, True, True, False):
        _integrations.configure(is_on)
        run()  # a changed class loses its specialised code
        times[is_on].append(nanoseconds(run))
    return min(times[True]), min(times[False])


def show(name, values, unit, digits=0):
    low, middle, high = (f"{value:.{digits}f}" for value in statistics.quantiles(values))
    print(f"{name:22} {middle:>6} {unit} ({low} to {high})")


def main(rounds=21):
    liveflame.serve(port=0, log_findings=False)
    empty, ours = uses(EmptyHooks("empty")), uses(Integration("ours"))
    for name, run in ours.items():
        costs = [(nanoseconds(run) - nanoseconds(empty[name])) / CALLS for _ in range(rounds)]
        show(name, costs, "ns")
    for name, (run, count) in real_sites().items():
        pairs = [with_and_without_hooks(run) for _ in range(rounds)]
        show(f"{name}, in all", [(on - off) / count for on, off in pairs], "ns")
        show("", [100 * (on / off - 1) for on, off in pairs], "%", 1)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
