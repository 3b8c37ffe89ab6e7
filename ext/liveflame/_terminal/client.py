"""Asks a running profiler. http.client heeds no proxy variable and follows no redirect, so a token
goes to the target and nowhere else."""

from __future__ import annotations

import http.client
import json
import os
import socket
from typing import Mapping
from urllib.parse import unquote, urlencode, urlsplit

from liveflame._registry import Dashboard
from liveflame._stderr import describe
from liveflame._terminal.frames import Json

_TIMEOUT = 30


class NotKept(OSError):
    """The profiler has no such trace or call."""


class _UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: str, timeout: float) -> None:
        super().__init__("localhost", timeout=timeout)
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self._path)


class Client:
    def __init__(self, address: str, token: str, *, verify: bool = True) -> None:
        """`address` is a URL, or `unix:PATH`. A token in its fragment beats `token`."""
        self.token = token
        self._verify = verify
        self._socket = address[len("unix:") :] if address.startswith("unix:") else ""
        if self._socket:
            self.name, self._prefix = address, "/"
            return
        try:
            url = urlsplit(address)
            self._host, self._port = unquote(url.hostname or ""), url.port
        except ValueError as error:
            raise ValueError(f"the target is not a valid URL: {error}") from None
        # Without what may be secret.
        self.name = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
        if url.scheme not in ("http", "https") or not self._host:
            raise ValueError(f"a URL must be http://HOST or https://HOST, not {self.name!r}")
        self._is_secure = url.scheme == "https"
        self._prefix = url.path.split("/api/v1/")[0].rstrip("/") + "/"
        fields = dict(field.partition("=")[::2] for field in url.fragment.split("&"))
        self.token = unquote(fields.get("token") or url.password or "") or token

    @classmethod
    def of(cls, dashboard: Dashboard) -> Client:
        """The kernel has vouched for it, and no certificate names an address like 0.0.0.0."""
        url = dashboard.url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
        return cls(url, dashboard.token, verify=False)

    def _connection(self, timeout: float) -> http.client.HTTPConnection:
        if self._socket:
            return _UnixConnection(self._socket, timeout)
        if not self._is_secure:
            return http.client.HTTPConnection(self._host, self._port or 80, timeout=timeout)
        import ssl

        context = ssl.create_default_context()
        if not self._verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return http.client.HTTPSConnection(
            self._host, self._port or 443, timeout=timeout, context=context
        )

    def get(self, route: str, query: Mapping[str, str], timeout: float = _TIMEOUT) -> bytes:
        return self._ask("GET", route, query, timeout + _seconds_in(query))

    def post(self, route: str, query: Mapping[str, str]) -> Json:
        return self._parse(self._ask("POST", route, query, _TIMEOUT))

    def _ask(self, method: str, route: str, query: Mapping[str, str], timeout: float) -> bytes:
        """Raises ValueError for a parameter that it refuses, and OSError for any other failure."""
        if not all("!" <= character <= "~" for character in self.token):
            raise ValueError("a token must be printable ASCII, with no space")
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        encoded = urlencode({name: os.fsencode(value) for name, value in query.items()})
        try:
            connection = self._connection(timeout)
            try:
                path = f"{self._prefix}api/v1/{route}{'?' if encoded else ''}{encoded}"
                connection.request(method, path, headers=headers)
                reply = connection.getresponse()
                body = reply.read()
            finally:
                connection.close()
        except (OSError, UnicodeError, http.client.HTTPException) as error:
            raise OSError(f"cannot reach {self.name}: {_reason(error)}") from None
        if reply.status != 200:
            raise self._refusal(route, reply.status, body)
        return body

    def json(self, route: str, query: Mapping[str, str], timeout: float = _TIMEOUT) -> Json:
        return self._parse(self.get(route, query, timeout))

    def _parse(self, body: bytes) -> Json:
        try:
            return {**json.loads(body)}
        except (ValueError, TypeError, RecursionError):
            raise self.not_liveflame() from None

    def check(self, timeout: float = _TIMEOUT) -> None:
        """Many a web server answers 200 to any path, and its page is no profile."""
        if "sampling" not in self.json("status", {}, timeout):
            raise self.not_liveflame()

    def not_liveflame(self) -> OSError:
        return OSError(f"{self.name} does not answer as liveflame does")

    def _refusal(self, route: str, status: int, body: bytes) -> Exception:
        if status == 401:
            cause = "refuses that token" if self.token else "needs a token"
            cure = "give it with --token-file, --token or LIVEFLAME_TOKEN"
            return OSError(f"{self.name} {cause}: `liveflame ps` there shows it; {cure}")
        try:
            error = json.loads(body)["error"]
            message, code = str(error["message"]), str(error["code"])
        except (ValueError, LookupError, TypeError, RecursionError):
            return OSError(f"{self.not_liveflame()} (HTTP status {status})")
        if code.endswith("_parameter"):
            return ValueError(message)
        is_not_kept = (route, code) == ("profile", "not_found")
        return (NotKept if is_not_kept else OSError)(f"{self.name}: {message}")


def _seconds_in(query: Mapping[str, str]) -> float:
    """How long the reply is meant to take. A wrong value is the server's to name."""
    try:
        return max(0, min(3600, float(query.get("seconds", 0))))
    except ValueError:
        return 0


def _reason(error: Exception) -> str:
    if isinstance(error, socket.timeout):
        return "no answer in time; is the process stopped?"
    if hasattr(error, "verify_message"):
        return f"{error.verify_message}; to trust its certificate, name it in SSL_CERT_FILE"
    if isinstance(error, http.client.IncompleteRead):
        return "the reply was cut short"
    if isinstance(error, (http.client.BadStatusLine, ConnectionResetError)):
        return "it does not answer in HTTP; should it be https?"
    return describe(error)
