"""Where to listen and whom to let in: the options, checked and read, for `_native.listen`."""

from __future__ import annotations

import errno
import os
import sys

from liveflame._extension import extension

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    from liveflame._options import Settings
    from liveflame._registry import Dashboard

    class Endpoint(TypedDict):
        """As in server/model/endpoint.h."""

        host: str
        port: int
        or_next: bool
        path: str
        token: str
        token_is_given: bool
        certificate: bytes
        key: bytes
        token_file: str
        certificate_file: str
        key_file: str
        registry: str


# What fits in server/model/endpoint.h.
_LONGEST_HOST = 63
_LONGEST_PATH = 107
_LONGEST_PEM = (32 << 10) - 1
_LONGEST_FOLDER = 1023

REGISTRY_VARIABLE = "LIVEFLAME_RUNTIME_DIR"


def endpoint_for(settings: Settings) -> Endpoint:
    """Raises ValueError or OSError, naming the option."""
    path = _socket_path(settings)
    host = "" if path else _numeric_host(settings)
    token, token_file = _given_token(settings)
    certificate, key = _credentials(settings)
    return {
        "host": host,
        "port": settings.get("port"),
        "or_next": not settings.is_set("port"),
        "path": path,
        "token": token or os.urandom(16).hex(),
        "token_is_given": bool(token),
        "certificate": certificate,
        "key": key,
        "token_file": token_file,
        "certificate_file": _absolute(settings, "tls_cert"),
        "key_file": _absolute(settings, "tls_key"),
        "registry": registry_override(),
    }


def url_for(settings: Settings, endpoint: Endpoint) -> str:
    """Without the token, and with the host as the user has named it."""
    path = os.fsencode(endpoint["path"])
    host = "" if path else settings.get("host")
    return extension.url_of(path, bool(endpoint["certificate"]), host, endpoint["port"])


def with_token(url: str, token: str) -> str:
    """The address that lets a browser in. A fragment is sent to no server, so no proxy logs it."""
    escaped = "".join(c if c.isalnum() or c in "-._~" else f"%{ord(c):02X}" for c in token)
    return f"{url}#token={escaped}"


def banner(endpoint: Endpoint, url: str) -> list[str]:
    """The lines for stderr, once listening. Only a terminal is shown a generated token."""
    if endpoint["token_is_given"] or endpoint["path"]:
        return [f"dashboard at {url}"]
    if _is_terminal():
        return [f"dashboard at {with_token(url, endpoint['token'])}"]
    lines = [f"dashboard at {url}"]
    is_loopback = endpoint["host"] in ("localhost", "::1") or endpoint["host"].startswith("127.")
    if not is_loopback and not registry_entries(endpoint["registry"], f"-{os.getpid()}-"):
        lines.append(
            "the token could not be saved for `liveflame ps`: choose one with LIVEFLAME_TOKEN or "
            f"LIVEFLAME_TOKEN_FILE, or name a writable folder with {REGISTRY_VARIABLE}"
        )
    return lines


def explain(error: Exception, settings: Settings, endpoint: Endpoint) -> Exception:
    """What to raise in place of a ValueError or OSError of `_native.listen`."""
    if not isinstance(error, OSError):
        return _bad_host(settings)
    file = settings.describe
    # As server/http/credentials.h has them.
    if error.errno == errno.EBADMSG:
        return ValueError(f"{file('tls_cert')} is not a certificate chain in PEM, leaf first")
    if error.errno == errno.ENOKEY:
        return ValueError(f"{file('tls_key')} is not a private key in PEM without a passphrase")
    if error.errno == errno.EKEYREJECTED:
        return ValueError(f"{file('tls_key')} is not the key of {file('tls_cert')}")
    if endpoint["path"]:
        reason = {
            errno.EADDRINUSE: "another process listens there",
            errno.ENOTSOCK: "a file that is not a socket is there",
        }.get(error.errno or 0, error.strerror)
        return OSError(error.errno, f"cannot listen on {file('unix_socket')}: {reason}")
    blamed = {
        errno.EADDRINUSE: "port",
        errno.EACCES: "port",
        errno.EADDRNOTAVAIL: "host",
        errno.EAFNOSUPPORT: "host",
        errno.EINVAL: "host",
    }.get(error.errno or 0)
    option = f" ({settings.spelling(blamed)})" if blamed else ""
    place = url_for(settings, endpoint).split("/")[2]
    return OSError(error.errno, f"cannot listen on {place}{option}: {error.strerror}")


def registry_entries(override: str, part: str = "") -> list[str]:
    """The paths of those whose names have that part, unchecked.

    It is not in `_registry`, whose imports the host should not get.
    """
    paths: list[str] = []
    folders, prefix = extension.registry_places()
    for folder in (override,) if override else folders:
        try:
            names = [name for name in os.listdir(folder) if name.startswith(prefix)]
        except OSError:
            continue
        paths += [os.path.join(folder, name) for name in names if part in name]
    return paths


def dashboards() -> list[Dashboard]:
    """This user's living dashboards, or every user's for root, in the order of their pids."""
    from liveflame import _registry

    return _registry.read(registry_override())


def registry_override() -> str:
    folder = os.environ.get(REGISTRY_VARIABLE)
    folder = os.path.abspath(folder) if folder else ""
    if len(os.fsencode(folder)) > _LONGEST_FOLDER:
        raise ValueError(f"{REGISTRY_VARIABLE} must be at most {_LONGEST_FOLDER} bytes long")
    return folder


def _is_terminal() -> bool:
    stream = sys.__stderr__
    # An object that stands in for stderr may copy it to a log, whatever it says of itself.
    if stream is None or stream is not sys.stderr:
        return False
    try:
        return os.isatty(stream.fileno())
    except (AttributeError, OSError, ValueError):
        return False


def _bad_host(settings: Settings, reason: str = "") -> ValueError:
    return ValueError(
        f"{settings.spelling('host')} must be an IPv4 or IPv6 address or a name of this machine, "
        f"not {settings.get('host')!r}{reason}"
    )


def _numeric_host(settings: Settings) -> str:
    host: str = settings.get("host")
    if not host or not host.isascii() or not host.isprintable():
        raise _bad_host(settings)
    if host.lower() == "localhost":
        return "localhost"
    if ":" in host or not host.strip("0123456789."):
        if len(host) > _LONGEST_HOST:
            raise _bad_host(settings)
        return host
    import _socket

    try:
        # As bytes, which need no codec.
        found = _socket.getaddrinfo(host.encode(), None, 0, _socket.SOCK_STREAM)
    except OSError as error:
        raise _bad_host(settings, f": {error.strerror}") from None
    return str(min(found, key=lambda each: each[0] != _socket.AF_INET)[4][0])


def _socket_path(settings: Settings) -> str:
    name = settings.get("unix_socket")
    # The program may change its directory before the socket is removed, or taken over.
    path: str = os.path.abspath(name) if name else ""
    if len(os.fsencode(path)) > _LONGEST_PATH:
        raise ValueError(
            f"{settings.spelling('unix_socket')} must be a path of at most {_LONGEST_PATH} bytes "
            f"from the root, not {path!r}"
        )
    return path


def _absolute(settings: Settings, name: str) -> str:
    """Links stay: a rotation may turn one to another file, as Kubernetes does."""
    path: str = settings.get(name) or ""
    return path if not path or os.path.isabs(path) else os.path.join(os.getcwd(), path)


def _given_token(settings: Settings) -> tuple[str, str]:
    """The token and its file, either of which may be empty."""
    names = [name for name in ("token", "token_file") if settings.get(name) is not None]
    # A flag or keyword beats the other's variable too.
    names = [name for name in names if not settings.is_from_variable(name)] or names
    if not names:
        return "", ""
    if len(names) > 1:
        raise ValueError("give {} or {}, not both".format(*map(settings.spelling, names)))
    if names[0] == "token":
        text = settings.get("token").encode(errors="surrogatepass")
        return extension.parse_token(text, settings.spelling("token")), ""
    source = f"the token in {settings.describe('token_file')}"
    token = extension.parse_token(_read(settings, "token_file", 4096), source)
    return token, _absolute(settings, "token_file")


def _credentials(settings: Settings) -> tuple[bytes, bytes]:
    names = ("tls_cert", "tls_key")
    given = [name for name in names if settings.get(name)]
    if not given:
        return b"", b""
    if len(given) == 1:
        raise ValueError("give both {} and {}, or neither".format(*map(settings.spelling, names)))
    if settings.get("unix_socket"):
        spellings = map(settings.spelling, ("unix_socket", "tls_cert"))
        raise ValueError("give {} or {}, not both: TLS is for a port".format(*spellings))
    return _read_pem(settings, "tls_cert"), _read_pem(settings, "tls_key")


def _read_pem(settings: Settings, name: str) -> bytes:
    pem = _read(settings, name, _LONGEST_PEM)
    if b"-----BEGIN " not in pem or b"\0" in pem:
        raise ValueError(f"{settings.describe(name)} is not a PEM file")
    return pem


def _read(settings: Settings, name: str, longest: int) -> bytes:
    described = settings.describe(name)
    try:
        return extension.read_secret(os.fsencode(settings.get(name)), longest)
    except OSError as error:
        if error.errno == errno.EFBIG:
            raise ValueError(f"{described} must be at most {longest} bytes long") from None
        cause = "Not a plain file" if error.errno == errno.EINVAL else error.strerror
        raise OSError(error.errno, f"cannot read {described}: {cause}") from None
