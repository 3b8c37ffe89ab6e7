"""Where profiles come from: the service's name and its tags, with OpenTelemetry's as defaults."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from liveflame._options import Settings

# As in server/model/identity.h.
_LONGEST_SERVICE = 255
_MOST_TAGS = 32
_TAGS_SIZE = 4000
_LONGEST_KEY = 120
_LONGEST_VALUE = 1000

ACCEPTED_SERVICE = f"a name of 1 to {_LONGEST_SERVICE} bytes"
ACCEPTED_TAGS = f"up to {_MOST_TAGS} of KEY=VALUE, of {_TAGS_SIZE} bytes in all"


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def unescape(text: str) -> str:
    """As `urllib.parse.unquote`, which would bring several modules into the host."""
    first, *pieces = _encode(text).split(b"%")
    for piece in pieces:
        is_escape = len(piece) > 1 and not piece[:2].strip(b"0123456789abcdefABCDEF")
        first += bytes([int(piece[:2], 16)]) + piece[2:] if is_escape else b"%" + piece
    return first.decode("utf-8", "replace")


def escape(text: str) -> str:
    return "".join(f"%{ord(each):02X}" if each in "%,= " else each for each in text)


def split_pairs(text: str) -> list[tuple[str, str]] | None:
    """OpenTelemetry's form: KEY=VALUE between commas, percent-encoded. None if it is not that."""
    parts = [pair.partition("=") for pair in text.split(",") if pair.strip()]
    pairs = [(unescape(key.strip()), unescape(value.strip())) for key, _, value in parts]
    return pairs if all(key.strip() and equals for key, equals, _ in parts) else None


class Tags(dict):  # type: ignore[type-arg]
    """As text, it is what `parse_tags` takes."""

    def __str__(self) -> str:
        return ",".join(f"{escape(key)}={escape(value)}" for key, value in self.items())

    def words(self) -> bytes:
        return b"".join(_encode(word) + b"\0" for pair in self.items() for word in pair)

    def fit(self) -> bool:
        words = self.words()
        return (
            words.count(0) == 2 * len(self) <= 2 * _MOST_TAGS
            and len(words) <= _TAGS_SIZE
            and all(0 < len(_encode(key)) <= _LONGEST_KEY for key in self)
            and all(len(_encode(value)) <= _LONGEST_VALUE for value in self.values())
        )


def parse_service(value: object) -> str | None:
    is_name = isinstance(value, str) and "\0" not in value
    return str(value) if is_name and 0 < len(_encode(str(value))) <= _LONGEST_SERVICE else None


def parse_tags(value: object) -> Tags | None:
    """Takes text, a list of such texts, or a mapping."""
    if isinstance(value, (list, tuple)) and all(isinstance(each, str) for each in value):
        value = ",".join(value)
    if isinstance(value, str):
        pairs = split_pairs(value)
    else:
        pairs = list(value.items()) if hasattr(value, "items") else None
    if pairs is None or not all(isinstance(word, str) for pair in pairs for word in pair):
        return None
    tags = Tags(pairs)
    return tags if tags.fit() else None


def identity_for_c(settings: Settings) -> dict[str, bytes]:
    """OpenTelemetry's variables were not set for us, so a fault in them is no error."""
    attributes = dict(split_pairs(os.environ.get("OTEL_RESOURCE_ATTRIBUTES", "")) or ())
    names = settings.get("service"), os.environ.get("OTEL_SERVICE_NAME")
    service = next(filter(parse_service, (*names, attributes.pop("service.name", None))), "")
    tags = Tags(settings.get("tag") or {})
    for key, value in attributes.items():
        more = Tags({key: value, **tags})
        tags = more if more.fit() else tags
    return {"service": _encode(service or ""), "tags": Tags(sorted(tags.items())).words()}
