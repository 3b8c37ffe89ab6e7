"""Grey thumbnails, a pixel at a time."""

from __future__ import annotations

import math
import struct
import zlib

_SIDE = 112


def draw_photo(seed: int) -> list[bytes]:
    return [draw_row(y, 3 + seed % 7) for y in range(_SIDE)]


def draw_row(y: int, ripple: int) -> bytes:
    row = bytearray(_SIDE)
    for x in range(_SIDE):
        row[x] = int(128 + 127 * math.sin(math.hypot(x - _SIDE / 2, y - _SIDE / 2) / ripple))
    return bytes(row)


def shrink(rows: list[bytes]) -> list[bytes]:
    return [blend_rows(rows[y], rows[y + 1]) for y in range(0, len(rows), 2)]


def blend_rows(upper: bytes, lower: bytes) -> bytes:
    row = bytearray()
    for x in range(0, len(upper), 2):
        row.append((sum(upper[x : x + 2]) + sum(lower[x : x + 2])) // 4)
    return bytes(row)


def encode_png(rows: list[bytes]) -> bytes:
    header = struct.pack(">IIB4x", len(rows[0]), len(rows), 8)
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows), 9)
    chunks = (b"IHDR" + header, b"IDAT" + pixels, b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
