"""Stands in, on loopback, for the servers to which ddtrace and pyroscope-io send profiles."""

from __future__ import annotations

import email
import gzip
import threading
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from pprof import Message


class Sink(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.posts: list[tuple[str, str, bytes]] = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *error: object) -> None:
        self.shutdown()
        self.server_close()

    def profiles(self) -> list[bytes]:
        """Each pprof that has come. A tool that sent anything else has not been silenced."""
        found = []
        for path, content_type, body in self.posts:
            if path == "/profiling/v1/input":
                form = email.message_from_bytes(f"Content-Type: {content_type}\n\n".encode() + body)
                parts = [part for part in form.walk() if part.get_filename("").endswith(".pprof")]
                found += [bytes(part.get_payload(decode=True)) for part in parts]  # type: ignore[arg-type]
            elif path == "/push.v1.PusherService/Push":
                series = Message(gzip.decompress(body) if body[:2] == b"\x1f\x8b" else body)
                found += [
                    each.blobs(1)[0] for one in series.messages(1) for each in one.messages(2)
                ]
            elif path != "/info":  # ddtrace asks what the address that it was given supports
                raise ValueError(f"it sent an unexpected request, for {path}")
        return found


class _Handler(BaseHTTPRequestHandler):
    server: Sink

    def keep(self) -> None:
        if self.headers.get("Transfer-Encoding") == "chunked":
            body = b"".join(iter(self.read_chunk, b""))
        else:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.posts.append((self.path, self.headers.get("Content-Type", ""), body))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_GET = do_POST = do_PUT = keep

    def read_chunk(self) -> bytes:
        return self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]

    def log_message(self, format: str, *args: Any) -> None:
        pass
