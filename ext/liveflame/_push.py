"""`--otlp-endpoint` and OpenTelemetry's variables, as lf_push_options has them."""

from __future__ import annotations

import os

from liveflame._identity import split_pairs

ACCEPTED_URL = "an http:// or https:// URL, such as http://localhost:4318"

_PATH = "/v1development/profiles"
_OWN_HEADERS = {"content-type": "application/x-protobuf", "content-encoding": "gzip"}
_NAME_MARKS = "!#$%&'*+-.^_`|~"
_NEVER_PROXIED = "localhost,127.0.0.1,::1"


def _split_url(url: str) -> tuple[str, str, str, str]:
    """The scheme, the authority, the path, and the query with its mark."""
    scheme, _, rest = url.partition("://")
    rest, mark, query = rest.partition("?")
    authority, slash, path = rest.partition("/")
    return scheme.lower(), authority, slash + path, mark + query


def parse_url(value: object) -> str | None:
    if not isinstance(value, str) or not all("!" <= each <= "~" for each in value):
        return None
    scheme, authority, _, _ = _split_url(value)
    has_host = authority.rpartition("@")[2][:1] not in ("", ":")
    is_url = scheme in ("http", "https") and has_host and "#" not in value
    return value if is_url and len(value) <= 2000 else None


def _variable(ending: str) -> tuple[str, str]:
    """Its name and value. The one for profiles beats the one for all signals."""
    own, common = f"OTEL_EXPORTER_OTLP_PROFILES_{ending}", f"OTEL_EXPORTER_OTLP_{ending}"
    name = own if os.environ.get(own) else common
    return name, os.environ.get(name, "")


def _is_header(name: str, value: str) -> bool:
    is_name = name.isascii() and all(each.isalnum() or each in _NAME_MARKS for each in name)
    return is_name and value.isprintable()


def _headers() -> bytes:
    variable, text = _variable("HEADERS")
    pairs = split_pairs(text)
    if pairs is None or not all(_is_header(*pair) for pair in pairs) or len(text) > 7000:
        # Its value is not shown: it is mostly a secret.
        raise ValueError(f"{variable} must be NAME=VALUE between commas, in 7000 bytes at most")
    headers = {**{name.lower(): value for name, value in pairs}, **_OWN_HEADERS}
    return "".join(f"{name}: {value}\0" for name, value in headers.items()).encode()


def _proxy_variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.upper(), "")


def push_for_c(url: str | None) -> dict[str, str | bytes]:
    """Raises ValueError for a wrong variable."""
    if not url:
        return {}
    scheme, authority, path, query = _split_url(url)
    path = path if path.endswith(_PATH) else path.rstrip("/") + _PATH
    trusted = _variable("CERTIFICATE")[1] or os.environ.get("SSL_CERT_FILE")
    unproxied = _proxy_variable("no_proxy")
    return {
        "url": f"{scheme}://{authority}{path}{query}",
        "shown_url": f"{scheme}://{authority.rpartition('@')[2]}{path}"[:255],
        "headers": _headers(),
        "proxy": _proxy_variable(f"{scheme}_proxy"),
        "no_proxy": unproxied if unproxied == "*" else f"{_NEVER_PROXIED},{unproxied}",
        "trusted_file": os.path.abspath(trusted) if trusted else "",
    }
