"""Reads the stacks out of Austin's binary format, MOJO version 3.

Its makers' reader takes most of a minute for one second of 2,000 threads. This one matches a whole
run of frame references at once, and resolves each distinct run once.
"""

from __future__ import annotations

import re
from collections import Counter

from judges import Seen

_NUMBER, _TEXT = rb"[\x80-\xff]*[\0-\x7f]", rb"[^\0]*\0"
_REFERENCE = re.compile(rb"\x05(%b)" % _NUMBER)
_EVENT = re.compile(
    b"|".join(
        (
            rb"(?P<references>(?:\x05N)+)",
            rb"\x02NNT(?P<sample>)",
            rb"\x09(?P<time>N)",
            rb"\x0b(?P<string_key>N)(?P<string>T)",
            rb"\x03(?P<frame_key>N)N(?P<frame>N)NNNN",
            rb"\x04(?P<invalid>)",
            rb"\x01TT|\x07|\x08|\x0aN",  # metadata, and flags and metrics that we do not use
        )
    )
    .replace(b"N", _NUMBER)
    .replace(b"T", _TEXT)
)


def read(data: bytes) -> Seen:
    """A sample that Austin itself marks as invalid is left out."""
    if not data.startswith(b"MOJ\x03"):
        raise ValueError("this is not MOJO version 3")
    strings: dict[bytes, str] = {}
    frames: dict[bytes, str] = {}
    runs: dict[bytes, tuple[str, ...]] = {}
    weights: Counter[tuple[str, ...]] = Counter()
    counts: Counter[tuple[str, ...]] = Counter()
    stack: tuple[str, ...] = ()
    at, is_valid = 4, True
    while at < len(data):
        event = _EVENT.match(data, at)
        if not event:
            raise ValueError(f"the event at byte {at} is cut short, or of no known kind")
        at, kind = event.end(), event.lastgroup
        if kind == "references":
            if event[kind] not in runs:
                runs[event[kind]] = tuple(frames[key] for key in _REFERENCE.findall(event[kind]))
            stack += runs[event[kind]]
        elif kind == "sample":
            stack, is_valid = (), True
        elif kind == "invalid":
            is_valid = False
        elif kind == "string":
            strings[event["string_key"]] = event[kind][:-1].decode(errors="replace")
        elif kind == "frame":
            frames[event["frame_key"]] = strings.get(event[kind], "?")
            runs.clear()  # a key may be given a new meaning
        elif kind == "time" and is_valid:
            weights[stack] += _magnitude(event[kind])
            counts[stack] += 1
    seen = Seen()
    for stack, count in counts.items():
        seen.add(stack, weights[stack], count)
    return seen


def _magnitude(number: bytes) -> int:
    """The first byte has six bits of it and the sign, and each other byte seven."""
    rest = sum((byte & 127) << (7 * index) for index, byte in enumerate(number[1:]))
    return number[0] & 63 | rest << 6
