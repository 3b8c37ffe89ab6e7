"""A WSGI server with a pool of named threads, and an application made of a table of routes."""

from __future__ import annotations

import socketserver
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable, Dict, Iterable, NamedTuple, Tuple
from urllib.parse import parse_qsl
from wsgiref.simple_server import WSGIRequestHandler

import liveflame
from liveflame._stderr import say


class Response(NamedTuple):
    content_type: str
    body: bytes
    status: str = "200 OK"


Fields = Dict[str, str]
Routes = Dict[Tuple[str, str], Callable[[Fields], Response]]
Application = Callable[[Dict[str, Any], Callable[..., Any]], Iterable[bytes]]

CPU_HEADER = "X-CPU-Seconds"  # what the reply cost; the shoppers pace themselves by it
APP_AGENT = "shop-app"  # the User-Agent of the shoppers who are on their phones
_LONGEST_BODY = 4096


class Router:
    def __init__(self, routes: Routes, before_each: Callable[[], None]) -> None:
        self._routes = routes
        self._before_each = before_each

    def __call__(self, environ: dict[str, Any], start_response: Callable[..., Any]) -> list[bytes]:
        began = time.thread_time()
        response = self.dispatch(environ)
        cost = f"{time.thread_time() - began:.6f}"
        headers = [("Content-Type", response.content_type), (CPU_HEADER, cost)]
        start_response(response.status, headers)
        return [response.body]

    def dispatch(self, environ: dict[str, Any]) -> Response:
        method, path = environ["REQUEST_METHOD"], environ["PATH_INFO"]
        route = self._routes.get((method, path))
        if route is None:
            return Response("text/plain", b"There is no such page.\n", "404 Not Found")
        client = "app" if environ.get("HTTP_USER_AGENT") == APP_AGENT else "browser"
        try:
            with liveflame.label(client=client), liveflame.operation(f"{method} {path}"):
                fields = read_fields(environ)
                self._before_each()
                return route(fields)
        except (LookupError, ValueError, OSError):
            return Response("text/plain", b"A field is missing or wrong.\n", "400 Bad Request")


def read_fields(environ: dict[str, Any]) -> Fields:
    length = min(max(int(environ.get("CONTENT_LENGTH") or 0), 0), _LONGEST_BODY)
    return dict(parse_qsl(environ["QUERY_STRING"] or environ["wsgi.input"].read(length).decode()))


class Handler(WSGIRequestHandler):
    timeout = 2  # a browser's spare connection must not keep a thread

    def log_message(self, format: str, *args: Any) -> None:
        pass


class WebServer(socketserver.TCPServer):
    """Not `WSGIServer`, which asks DNS for its own name. It may be made before a fork."""

    def __init__(self, threads: int) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.socket.setblocking(False)  # another process may take the connection that woke us
        self.port: int = self.socket.getsockname()[1]
        self.base_environ = {"SERVER_NAME": "127.0.0.1", "SERVER_PORT": str(self.port)}
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix="worker")

    def serve(self, application: Application) -> None:
        self._application = application
        self.serve_forever()

    def get_app(self) -> Application:
        return self._application

    def process_request(self, request: Any, client_address: Any) -> None:
        self._pool.submit(self.answer, request, client_address)

    def answer(self, request: Any, client_address: Any) -> None:
        try:
            Handler(request, client_address, self)
        except OSError:
            pass  # the caller left, or never spoke
        except Exception as error:
            say(f"the shop failed a request: {error!r}")
        finally:
            self.shutdown_request(request)

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        self._pool.shutdown()
