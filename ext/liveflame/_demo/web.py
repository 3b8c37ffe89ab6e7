"""An HTTP server with a pool of named workers and a table of routes."""

from __future__ import annotations

import socketserver
import sys
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler
from typing import Any, Callable, Dict, NamedTuple, Tuple
from urllib.parse import parse_qsl, urlsplit


class Response(NamedTuple):
    content_type: str
    body: bytes


Fields = Dict[str, str]
Routes = Dict[Tuple[str, str], Callable[[Fields], Response]]

_LONGEST_BODY = 4096


class Handler(BaseHTTPRequestHandler):
    server: WebServer
    timeout = 2  # a browser's spare connection must not keep a worker

    def dispatch(self) -> None:
        target = urlsplit(self.path)
        route = self.server.routes.get((self.command, target.path))
        if route is None:
            self.send_error(404)
            return
        try:
            length = min(max(int(self.headers.get("Content-Length", 0)), 0), _LONGEST_BODY)
            response = route(dict(parse_qsl(target.query or self.rfile.read(length).decode())))
        except (LookupError, ValueError):
            self.send_error(400)
            return
        self.send_response(200)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(response.body)))
        self.end_headers()
        self.wfile.write(response.body)

    do_GET = do_POST = dispatch

    def log_message(self, format: str, *args: Any) -> None:
        pass


class WebServer(socketserver.TCPServer):
    """Not `HTTPServer`, which asks DNS for its own name."""

    def __init__(self, routes: Routes, workers: int) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.port: int = self.socket.getsockname()[1]
        self.routes = routes
        self._pool = ThreadPoolExecutor(workers, thread_name_prefix="worker")

    def process_request(self, request: Any, client_address: Any) -> None:
        self._pool.submit(self.answer, request, client_address)

    def answer(self, request: Any, client_address: Any) -> None:
        try:
            Handler(request, client_address, self)
        except ConnectionError:
            pass
        except Exception as error:
            print(f"the shop failed a request: {error!r}", file=sys.stderr)
        finally:
            self.shutdown_request(request)

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        self._pool.shutdown()
