"""The three ways to reach a dashboard (a plain port, TLS, a Unix socket), and who tries them."""

import base64
import http.client
import json
import os
import socket
import ssl
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from websockets.sync.client import connect

from harness import TIMEOUT, Reply

WAYS = ["plain", "tls", "unix"]
OWNER, STRANGER, NOBODY = 54321, 54322, 65534
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAECAwQFBgcICQoLDA0ODw==",
}

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def basic(token):
    return {"Authorization": "Basic " + base64.b64encode(f"any:{token}".encode()).decode()}


def subprotocols(token):
    encoded = base64.urlsafe_b64encode(token.encode()).decode().rstrip("=")
    return ["liveflame.v1", f"liveflame.token.{encoded}"]


def make_certificate(folder, name="tls"):
    """The paths of a new certificate for this machine's loopback, and of its key."""
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    options = "-x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=localhost"
    names = ["-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1,IP:::1"]
    words = ["openssl", "req", *options.split(), *names, "-out", certificate, "-keyout", key]
    subprocess.run(words, check=True, capture_output=True)
    return certificate, key


@contextmanager
def public_folder():
    """One that every user can write to, with a path short enough for a socket."""
    with tempfile.TemporaryDirectory(prefix="liveflame-", dir="/tmp") as folder:
        os.chmod(folder, 0o1777)
        yield Path(folder)


def options_for(way, folder):
    """The flags that make a service listen in that way."""
    if way == "tls":
        certificate, key = make_certificate(folder)
        return ["--tls-cert", certificate, "--tls-key", key]
    return ["--unix-socket", folder / "socket"] if way == "unix" else []


class Door:
    """A client of `url`, which sends `token` if there is one. It trusts the certificate that
    `options_for` left in `folder`, and no other."""

    def __init__(self, url, folder=None, token=None):
        self.url = url
        self.headers = bearer(token) if token else {}
        self._tls = None
        if url.startswith("https:"):
            self._tls = ssl.create_default_context(cafile=folder / "tls.crt")

    def connect_bare(self, receive_buffer=None):
        """A socket with no TLS on it."""
        parts = urlsplit(self.url)
        if parts.scheme == "unix":
            client, address = socket.socket(socket.AF_UNIX), self.url[len("unix:") :]
        else:
            client = socket.socket(socket.AF_INET6 if ":" in parts.hostname else socket.AF_INET)
            address = parts.hostname, parts.port
        try:
            if receive_buffer:
                client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
            client.settimeout(TIMEOUT)
            client.connect(address)
        except OSError:
            client.close()
            raise
        return client

    def connect(self, receive_buffer=None):
        client = self.connect_bare(receive_buffer)
        return self._tls.wrap_socket(client, server_hostname="localhost") if self._tls else client

    def request(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection("localhost")
        connection.sock = self.connect()
        try:
            connection.request(method, "/" + path, body, {**self.headers, **(headers or {})})
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())
        finally:
            connection.close()

    def get(self, path, headers=None):
        return self.request("GET", path, headers=headers)

    def status(self):
        return self.get("api/v1/status").ok().json()

    def stream(self, query="", receive_buffer=None, **options):
        """A real WebSocket client."""
        options.setdefault("additional_headers", self.headers)
        client = self.connect(receive_buffer)
        client.settimeout(None)
        url = f"ws://localhost/api/v1/stream{query}"
        return connect(url, sock=client, max_size=None, open_timeout=TIMEOUT, **options)


_ASK_AS = """
    import http.client, json, os, socket, ssl, sys, encodings.idna
    from urllib.parse import urlsplit
    user, url, requests, headers = json.loads(sys.argv[1])
    os.setuid(user)
    for method, path in requests:
        connection = http.client.HTTPConnection("localhost")
        try:
            if url.startswith("unix:"):
                connection.sock = socket.socket(socket.AF_UNIX)
                connection.sock.connect(url[5:])
            else:
                connection.sock = socket.create_connection(("127.0.0.1", urlsplit(url).port))
        except PermissionError as error:
            print(json.dumps([0, error.strerror]))
            continue
        if url.startswith("https:"):
            connection.sock = ssl._create_unverified_context().wrap_socket(connection.sock)
        connection.request(method, "/" + path, headers=headers)
        reply = connection.getresponse()
        print(json.dumps([reply.status, reply.read().decode(errors="replace")]))
"""


def ask_as(spawn, user, url, requests=(("GET", "api/v1/status"),), headers=None):
    """[status, body] for each request of that user. The status is 0 if the kernel refuses it."""
    child = spawn.plain(_ASK_AS, json.dumps([user, url, requests, headers or {}]))
    return [json.loads(line) for line in child.finish().splitlines()]


_BRING_UP_LOOPBACK = """
    import fcntl, socket, struct
    SIOCSIFFLAGS, IFF_UP = 0x8914, 1
    fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    print("up")
    input()
"""


def private_network(spawn):
    """The words that run a command in a new network of loopback alone, where 0.0.0.0 is no more."""
    if spawn.command("unshare", "--net", "true").wait():
        pytest.skip("this user may make no network namespace")
    holder = spawn.command("unshare", "--net", sys.executable, spawn.script(_BRING_UP_LOOPBACK))
    holder.expect("up")
    return ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True
