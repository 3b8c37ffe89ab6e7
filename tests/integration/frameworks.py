"""Services in each framework, under their own servers, with no word of liveflame in them.

Each prints its port. `/items/N` is healthy, `/fault/N` computes in `planted_fault`, and `/stream`
begins a reply that never ends.
"""

from harness import Api

COMMON = """
import asyncio, socket, threading, time

listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1])

def planted_fault():
    until = time.thread_time() + 0.03
    while time.thread_time() < until:
        sum(range(1000))
    return "done"
"""
GUNICORN = """
import gunicorn.app.base

class Server(gunicorn.app.base.BaseApplication):
    def load_config(self):
        self.cfg.set("bind", f"fd://{listener.detach()}")
        self.cfg.set("threads", 4)
        self.cfg.set("loglevel", "critical")

    def load(self):
        return app

Server().run()
"""
UVICORN = """
import uvicorn
uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])
"""

FLASK = """
import flask

app = flask.Flask("shop")
app.add_url_rule("/items/<int:id>", "item", lambda id: "done")
app.add_url_rule("/fault/<int:id>", "fault", lambda id: planted_fault())

@app.route("/stream")
def stream():
    def pieces():
        yield "first"
        threading.Event().wait()
    return flask.Response(pieces())
"""
DJANGO = """
from django.conf import settings
from django.http import HttpResponse, StreamingHttpResponse
from django.urls import path

settings.configure(ROOT_URLCONF="__main__", ALLOWED_HOSTS=["*"])
urlpatterns = [
    path("items/<int:id>", lambda request, id: HttpResponse("done")),
    path("fault/<int:id>", lambda request, id: HttpResponse(planted_fault())),
    path("stream", lambda request: StreamingHttpResponse(pieces())),
]
"""
DJANGO_WSGI = """
from django.core.wsgi import get_wsgi_application
app = get_wsgi_application()

def pieces():
    yield "first"
    threading.Event().wait()
"""
ASYNC_PIECES = """
async def pieces():
    yield "first"
    await asyncio.Event().wait()
"""
DJANGO_ASGI = """
from django.core.asgi import get_asgi_application
app = get_asgi_application()
"""
STARLETTE = """
from starlette.applications import Starlette
from starlette.responses import Response, StreamingResponse
from starlette.routing import Mount, Route

inner = Starlette(routes=[Route("/{id}", lambda request: Response(planted_fault()))])
app = Starlette(routes=[
    Route("/items/{id}", lambda request: Response("done")),
    Route("/stream", lambda request: StreamingResponse(pieces())),
    Mount("/fault", inner),
])
"""
FASTAPI = """
import fastapi, fastapi.responses

app, router = fastapi.FastAPI(), fastapi.APIRouter()

@app.get("/items/{id}")
async def item(id: int): return "done"

@router.get("/{id}")
def fault(id: int): return planted_fault()

@app.get("/stream")
async def stream(): return fastapi.responses.StreamingResponse(pieces())

app.include_router(router, prefix="/fault")
"""
AIOHTTP = """
from aiohttp import web

async def item(request): return web.Response(text="done")
async def fault(request): return web.Response(text=planted_fault())

async def stream(request):
    response = web.StreamResponse()
    await response.prepare(request)
    await asyncio.Event().wait()

app, inner = web.Application(), web.Application()
app.add_routes([web.get("/items/{id}", item), web.get("/stream", stream)])
inner.add_routes([web.get("/{id}", fault)])
app.add_subapp("/fault", inner)
web.run_app(app, sock=listener, print=None)
"""
TORNADO = r"""
import logging, tornado.httpserver, tornado.web

class Either(tornado.web.RequestHandler):
    def get(self, id):
        self.write(planted_fault() if "fault" in self.request.path else "done")

class Stream(tornado.web.RequestHandler):
    async def get(self):
        await self.flush()
        await asyncio.Event().wait()

async def main():
    routes = [(r"/items/(\d+)", Either), (r"/fault/(\d+)", Either), ("/stream", Stream)]
    listener.setblocking(False)
    tornado.httpserver.HTTPServer(tornado.web.Application(routes)).add_socket(listener)
    await asyncio.Event().wait()

logging.getLogger("tornado.access").disabled = True
asyncio.run(main())
"""

# The program, and how its routes spell their parameter.
SERVICES = {
    "flask": (COMMON + FLASK + GUNICORN, "<int:id>"),
    "django": (COMMON + DJANGO + DJANGO_WSGI + GUNICORN, "<int:id>"),
    "django_asgi": (COMMON + DJANGO + ASYNC_PIECES + DJANGO_ASGI + UVICORN, "<int:id>"),
    "starlette": (COMMON + ASYNC_PIECES + STARLETTE + UVICORN, "{id}"),
    "fastapi": (COMMON + ASYNC_PIECES + FASTAPI + UVICORN, "{id}"),
    "aiohttp": (COMMON + AIOHTTP, "{id}"),
    "tornado": (COMMON + TORNADO, r"(\d+)"),
}


def site_of(child):
    return Api(f"http://127.0.0.1:{child.readline()}/")


def report_of(spawn, api, *options):
    """What `liveflame report` prints, as one line."""
    return " ".join(spawn.cli("report", *options, api.url).finish().split())
