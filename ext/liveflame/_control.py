"""The HTTP API as functions. The extension checks the parameters, so both agree."""

from __future__ import annotations

from liveflame import _greenlets, _integrations
from liveflame._extension import extension

TYPE_CHECKING = False  # `typing` would be one more module in the host
if TYPE_CHECKING:
    from typing import Any, Mapping


def start(hz: int | None = None, native: bool | None = None, heap: bool | None = None) -> None:
    """Start sampling, and keep the earlier data.

    `hz` is 1 to 1000, `native` puts native frames among the Python ones, and `heap` samples
    allocations. Each applies at once, and None keeps it as it is.
    """
    _request("POST", "start", {"hz": hz, "native": native, "heap": heap})
    _integrations.install()


def stop() -> None:
    """Stop sampling, and keep the data."""
    _request("POST", "stop", {})


def status() -> dict[str, Any]:
    """Return what `/api/v1/status` does."""
    return _decode(_request("GET", "status", {}))


def export(format: str = "json", **parameters: str | float | bool | None) -> bytes:
    """Return a profile, as `json`, `folded`, `pprof`, `speedscope`, `html` or `text`.

    Takes the parameters of `/api/v1/profile`, with `from_` for `from`. None leaves one out.
    Raises ValueError for an unknown or wrong one, such as an `operation_id` that has expired.
    """
    return _request("GET", "profile", {"format": format, **parameters})


def _request(method: str, route: str, parameters: Mapping[str, object]) -> bytes:
    pairs = [
        ("from" if name == "from_" else name, _spell(value))
        for name, value in parameters.items()
        if value is not None
    ]
    code, body = extension.call(method, f"/api/v1/{route}", pairs)
    _greenlets.follow()
    if code == 200:
        return body
    message = _decode(body)["error"]["message"]
    raise ValueError(message) if code in (400, 404) else RuntimeError(message)


def _spell(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    # A profile has U+FFFD for a lone surrogate, so that is what a filter must match.
    return "".join("\ufffd" if "\ud800" <= each <= "\udfff" else each for each in str(value))


def _decode(body: bytes) -> dict[str, Any]:
    import json

    decoded: dict[str, Any] = json.loads(body)
    return decoded
