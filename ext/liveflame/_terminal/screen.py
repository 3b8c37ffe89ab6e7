"""Text for a terminal: cleaned of what could steer it, and cut to its width."""

from __future__ import annotations

import os
import sys
import unicodedata
from typing import Iterable, Sequence

# As in server/formats/text/report.h.
MIN_WIDTH, DEFAULT_WIDTH, MAX_WIDTH = 40, 100, 1000


def width() -> int:
    """COLUMNS, else the terminal's, else the default of a pipe."""
    given = os.environ.get("COLUMNS", "")
    columns = int(given) if given.isascii() and given.isdigit() and len(given) < 9 else 0
    if not columns and sys.stdout.isatty():
        columns = os.get_terminal_size(sys.stdout.fileno()).columns
    return max(MIN_WIDTH, min(columns or DEFAULT_WIDTH, MAX_WIDTH))


def clean(text: str) -> str:
    """Controls, bidi and other format characters, line separators and surrogates become U+FFFD."""
    if text.isprintable():
        return text
    hidden = ("Cc", "Cf", "Cs", "Zl", "Zp")
    return "".join("\ufffd" if unicodedata.category(c) in hidden else c for c in text)


def columns_of(text: str) -> int:
    if text.isascii():
        return len(text)
    shown = (c for c in text if unicodedata.category(c) not in ("Mn", "Me"))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in shown)


def _head(text: str, room: int) -> str:
    for index, character in enumerate(text):
        room -= columns_of(character)
        if room < 0:
            return text[:index]
    return text


def cut(text: str, room: int) -> str:
    """Takes out the middle, since a name and a line number are at the ends."""
    if columns_of(text) <= room:
        return text
    head = _head(text, (room - 3) // 2)
    return head + "..." + _head(text[::-1], room - 3 - columns_of(head))[::-1]


def duration(seconds: float) -> str:
    for limit, unit, size in (
        (0.0009995, "us", 1e-6),
        (0.9995, "ms", 1e-3),
        (599.5, "s", 1),
        (10770, "min", 60),
    ):
        if seconds < limit:
            return f"{round(seconds / size, 2):.3g} {unit}"
    return f"{seconds / 3600:.1f} h"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Page:
    """Lines that fit. One that is not indented is a heading."""

    def __init__(self, columns: int) -> None:
        self.columns = columns
        self.lines: list[str] = []

    def line(self, text: str, indent: int = 0) -> None:
        self.lines.append(" " * indent + cut(clean(text), self.columns - indent))

    def whole(self, text: str, indent: int) -> None:
        """For what is to be copied, and so is no use cut."""
        self.lines.append(" " * indent + clean(text))

    def heading(self, text: str) -> None:
        self.line("")
        self.line(text)

    def paragraph(self, text: str, indent: int) -> None:
        rest, room = clean(text), self.columns - indent
        while rest:
            head = _head(rest, room)
            if head != rest:
                head = rest[: len(head) + 1].rpartition(" ")[0] or head
            self.line(head, indent)
            rest = rest[len(head) :].lstrip(" ")

    def table(self, rows: Sequence[Sequence[str]]) -> None:
        """Figures, set to the right, and then a name: on a line of its own if there is no room."""
        widths = [max(map(len, column)) for column in zip(*(row[:-1] for row in rows))]
        for *figures, name in rows:
            left = "".join(f"{figure:>{size}}  " for figure, size in zip(figures, widths))
            room = self.columns - 2 - len(left)
            if room < 20:
                self.line(name, 2)
                self.line(left.rstrip(), 4)
            else:
                self.line(left + cut(clean(name), room), 2)


def show(lines: Iterable[str], *, with_headings: bool = True) -> None:
    styled = with_headings and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    styled = styled and os.environ.get("TERM") != "dumb"
    text = "".join(
        f"\x1b[1m{line}\x1b[0m\n" if styled and line[:1].strip() else f"{line}\n"
        for line in map(clean, lines)
    )
    write(text.encode(sys.stdout.encoding, "replace"))


def write(content: bytes) -> None:
    """Past the stream's buffer, which would fail again at exit. `| head` is no error."""
    rest = memoryview(content)
    try:
        while rest:
            rest = rest[os.write(sys.stdout.fileno(), rest) :]
    except BrokenPipeError:
        pass
    except OSError as error:
        raise OSError(error.errno, f"cannot write the output: {error.strerror}") from None
