"""Reads the stacks out of a pprof profile, which is a protocol buffer."""

from __future__ import annotations

import gzip
import importlib
from typing import Iterator

from judges import Seen

_ZSTD = b"\x28\xb5\x2f\xfd"


class Message:
    """The fields of one message, by number. The schema is the caller's."""

    def __init__(self, data: bytes) -> None:
        self._fields: dict[int, list[int | bytes]] = {}
        at = 0
        while at < len(data):
            key, at = _varint(data, at)
            value: int | bytes
            if key & 7 == 0:
                value, at = _varint(data, at)
            else:
                size, at = (
                    _varint(data, at) if key & 7 == 2 else ({1: 8, 5: 4}.get(key & 7, -1), at)
                )
                if not 0 <= size <= len(data) - at:
                    raise ValueError(f"field {key >> 3} is cut short, or of no known type")
                value, at = data[at : at + size], at + size
            self._fields.setdefault(key >> 3, []).append(value)

    def blobs(self, field: int) -> list[bytes]:
        return [each for each in self._fields.get(field, []) if isinstance(each, bytes)]

    def messages(self, field: int) -> list[Message]:
        return [Message(blob) for blob in self.blobs(field)]

    def numbers(self, field: int) -> list[int]:
        """Packed or not."""
        values = self._fields.get(field, [])
        return [n for each in values for n in ([each] if isinstance(each, int) else _packed(each))]

    def number(self, field: int) -> int:
        return (self.numbers(field) or [0])[-1]


def read(data: bytes, weight: str, count: str | None = None) -> Seen:
    """`weight` and `count` name sample types. With no `count`, a sample weighs one period."""
    profile = Message(_decompress(data))
    strings = [blob.decode(errors="replace") for blob in profile.blobs(6)]
    types = [strings[each.number(1)] for each in profile.messages(1)]
    for name in filter(None, (weight, count)):
        if name not in types:
            raise ValueError(f"the profile has no {name}, only {', '.join(types)}")
    functions = {each.number(1): strings[each.number(2)] for each in profile.messages(5)}
    locations = {
        each.number(1): [functions[line.number(1)] for line in each.messages(4)]
        for each in profile.messages(4)
    }
    seen, period = Seen(), profile.number(12)
    for sample in profile.messages(2):
        leaf_first = [name for place in sample.numbers(1) for name in locations[place]]
        values = dict(zip(types, sample.numbers(2)))
        seen.add(
            leaf_first[::-1], values[weight], values[count] if count else values[weight] / period
        )
    return seen


def _decompress(data: bytes) -> bytes:
    if data.startswith(_ZSTD):  # in the standard library from 3.14
        return bytes(importlib.import_module("compression.zstd").decompress(data))
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[at : at + 10]):
        value |= (byte & 127) << (7 * index)
        if byte < 128:
            return value, at + index + 1
    raise ValueError("a number is cut short")


def _packed(data: bytes) -> Iterator[int]:
    at = 0
    while at < len(data):
        value, at = _varint(data, at)
        yield value
