"""The two middlewares: a request's name, when its call ends, and that the reply is untouched."""

import asyncio
import contextlib
import importlib.util
import io
import socket
import textwrap
from wsgiref.util import FileWrapper, setup_testing_defaults
from wsgiref.validate import validator

import pytest
from websockets.sync.client import connect

from calls import labels_under, operations, slow_findings, wait_for_counts
from harness import Api, request, wait_until
from liveflame import ASGIMiddleware, WSGIMiddleware
from profiles import functions_of

LISTEN = """
import socket, threading
import liveflame

listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1])
never = threading.Event()
"""
SERVE_WSGI = """
import logging, werkzeug.serving
logging.getLogger("werkzeug").disabled = True
app = liveflame.WSGIMiddleware(app)
werkzeug.serving.make_server("127.0.0.1", 0, app, True, fd=listener.fileno()).serve_forever()
"""
SERVE_ASGI = """
import uvicorn
config = uvicorn.Config(liveflame.ASGIMiddleware(app), log_level="critical")
uvicorn.Server(config).run([listener])
"""

FLASK = """
import flask
from werkzeug.middleware.dispatcher import DispatcherMiddleware

main, admin = flask.Flask("main"), flask.Flask("admin")
main.logger.disabled = True
orders = flask.Blueprint("orders", __name__, url_prefix="/orders")

@main.route("/users/<int:id>", methods=["GET", "POST"])
@orders.route("/<id>")
@admin.route("/users/<id>")
def plain(id): return "done"

@main.route("/fail/<id>")
def fail(id): raise KeyError(id)

@main.route("/hang")
def hang(): never.wait()

@main.route("/stream")
def stream():
    def pieces():
        yield "first"
        never.wait()
    return flask.Response(pieces())

main.register_blueprint(orders)
app = DispatcherMiddleware(main, {"/admin": admin})
"""
DJANGO = """
import asyncio
from django.conf import settings
from django.http import HttpResponse, StreamingHttpResponse
from django.urls import include, path, re_path

settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], LOGGING_CONFIG=None)

def plain(request, id): return HttpResponse("done")
async def awaited(request, id): return HttpResponse("done")
def fail(request, id): raise KeyError(id)
def hang(request): never.wait()

def stream(request):
    if hasattr(request, "scope"):
        async def pieces():
            yield "first"
            await asyncio.Future()
    else:
        def pieces():
            yield "first"
            never.wait()
    return StreamingHttpResponse(pieces())

urlpatterns = [
    path("users/<int:id>", plain),
    path("orders/", include([path("<id>", awaited)])),
    re_path(r"^admin/users/(?P<id>[0-9]+)$", plain),
    path("fail/<id>", fail),
    path("hang", hang),
    path("stream", stream),
]
from django.core.KIND import get_KIND_application
app = get_KIND_application()
"""
FASTAPI = """
import asyncio
import fastapi
from fastapi.responses import StreamingResponse
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route

app, orders = fastapi.FastAPI(), fastapi.APIRouter()

@app.middleware("http")
async def pass_on(request, call_next): return await call_next(request)

@app.api_route("/users/{id}", methods=["GET", "POST"])
@orders.get("/{id}")
def plain(id): return "done"

@app.get("/fail/{id}")
async def fail(id): raise KeyError(id)

@app.get("/hang")
def hang(): never.wait()

@app.get("/stream")
async def stream():
    async def pieces():
        yield "first"
        await asyncio.Future()
    return StreamingResponse(pieces())

@app.websocket("/chat/{room}")
async def chat(socket: fastapi.WebSocket):
    await socket.accept()
    await socket.send_text("first")
    await socket.receive()

app.include_router(orders, prefix="/orders")
app.mount("/admin", Starlette(routes=[Route("/users/{id}", lambda _: PlainTextResponse("done"))]))
"""

DJANGO_ROUTES = ["/users/<int:id>", "/orders/<id>", "/admin/users/(?P<id>[0-9]+)", "/fail/<id>"]
SERVICES = {
    "flask": (
        FLASK + SERVE_WSGI,
        ["/users/<int:id>", "/orders/<id>", "/admin/users/<id>", "/fail/<id>"],
    ),
    "django": (DJANGO.replace("KIND", "wsgi") + SERVE_WSGI, DJANGO_ROUTES),
    "django on asgi": (DJANGO.replace("KIND", "asgi") + SERVE_ASGI, DJANGO_ROUTES),
    "fastapi": (
        FASTAPI + SERVE_ASGI,
        ["/users/{id}", "/orders/{id}", "/admin/users/{id}", "/fail/{id}"],
    ),
}


def begin(service, path):
    connection = socket.create_connection(("127.0.0.1", service.port), timeout=30)
    connection.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    return connection


@pytest.mark.parametrize(
    "name",
    [
        "flask",
        "fastapi",
        pytest.param("django", marks=[pytest.mark.once, pytest.mark.slow]),
        pytest.param("django on asgi", marks=[pytest.mark.once, pytest.mark.slow]),
    ],
)
@pytest.mark.heavy
def test_a_request_has_its_routes_name_and_a_stream_is_not_slow(spawn, name):
    if name == "fastapi" and not importlib.util.find_spec(name):
        pytest.skip("FastAPI has no wheel for this interpreter")
    program, (users, orders, admin, fail) = SERVICES[name]
    child = spawn.profiled(LISTEN + program, options=["--slow-after=200ms"])
    service = Api(f"http://127.0.0.1:{child.readline()}/")
    for number in range(3):
        for path in ("users", "orders", "admin/users"):
            assert b"done" in service.get(f"{path}/{number}").ok().body
        assert service.get(f"fail/{number}").status == 500
        assert service.get(f"missing/{number}").status == 404
    service.post("users/1").ok()
    wait_for_counts(
        child,
        {
            **{f"GET {route}": 3 for route in (users, orders, admin, fail, "[unrouted]")},
            f"POST {users}": 1,
        },
    )

    with begin(service, "/stream") as stream, contextlib.ExitStack() as stack:
        received = b""
        while b"first" not in received:
            piece = stream.recv(4096)
            assert piece, received
            received += piece
        if name == "fastapi":
            chat = stack.enter_context(connect(f"ws://127.0.0.1:{service.port}/chat/1"))
            assert chat.recv(30) == "first"

        # This one begins later, so the others are older than the limit by the time that it is.
        with begin(service, "/hang"):
            hung = {"stack": []}
            wait_until(lambda: "hang" in functions_of(slow_findings(child).get("GET /hang", hung)))
            findings = slow_findings(child)
            assert [name for name in findings if findings[name]["ongoing"]] == ["GET /hang"]
        assert operations(child)["GET /stream"]["count"] == 1
        assert labels_under(child, "hang") == [{"operation": "GET /hang"}]
        mode = "wall" if program.endswith(SERVE_WSGI) else "tasks"
        assert labels_under(child, "pieces", mode) == [{"operation": "GET /stream"}]
        if name == "fastapi":
            assert operations(child)["WEBSOCKET /chat/{room}"]["count"] == 1


@pytest.mark.once
def test_a_client_cannot_use_up_the_names(spawn):
    app = """
        def app(environ, respond):
            respond("200 OK", [])
            return [b""]
    """
    child = spawn.profiled(LISTEN + textwrap.dedent(app) + SERVE_WSGI)
    url = f"http://127.0.0.1:{child.readline()}/"
    for number in range(5):
        request(f"WORD{number}", f"{url}{number}").ok()
    wait_for_counts(child, {"OTHER [unrouted]": 5})


def call_wsgi(app, **extra):
    environ = {"QUERY_STRING": "", "wsgi.file_wrapper": FileWrapper, **extra}
    setup_testing_defaults(environ)
    written = []
    return app(environ, lambda *start: written.append), written


def test_a_wsgi_body_is_passed_on_and_closed_once():
    log = []

    def app(environ, respond):
        try:
            respond("200 OK", [("Content-Type", "text/plain")])(b"written")
            yield b"first"
            yield b"second"
        finally:
            log.append("closed")

    body, written = call_wsgi(validator(WSGIMiddleware(validator(app))))
    assert (next(iter(body)), written) == (b"first", [b"written"])
    body.close()
    assert log == ["closed"]


@pytest.mark.parametrize("body", [[b"done"], (b"done",), FileWrapper(io.BytesIO(b"done"))])
def test_a_server_gets_the_very_body_that_it_can_send_faster(body):
    assert call_wsgi(WSGIMiddleware(lambda environ, respond: body))[0] is body


def test_asgi_messages_and_errors_are_passed_on():
    messages = [{"type": "http.response.start", "headers": iter([(b"a", b"b")])}, {"type": "other"}]
    sent = []

    async def app(scope, receive, send):
        for message in messages:
            await send(message)
        raise KeyError(scope["type"])

    async def send(message):
        sent.append(message)

    for kind in ("lifespan", "http", "websocket"):
        with pytest.raises(KeyError, match=kind):
            asyncio.run(ASGIMiddleware(app)({"type": kind}, None, send))
    assert sent == messages * 3
    assert list(messages[0]["headers"]) == [(b"a", b"b")]


@pytest.mark.parametrize("middleware", [WSGIMiddleware, ASGIMiddleware])
def test_a_middleware_takes_only_an_application(middleware):
    with pytest.raises(TypeError, match="application, not 'app:app'"):
        middleware("app:app")
