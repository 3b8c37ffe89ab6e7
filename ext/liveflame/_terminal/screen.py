"""Text for a terminal. The extension cleans it of what could steer one, and fits it to a width."""

from __future__ import annotations

import os
import sys
from typing import Iterable

from liveflame._extension import extension

_ENDLESS = 1 << 30  # columns


def width(descriptor: int = 1) -> int:
    """COLUMNS, else the terminal's, else the default of a pipe."""
    least, default, most = extension.text_widths()
    given = os.environ.get("COLUMNS", "")
    columns = int(given) if given.isascii() and given.isdigit() and len(given) < 9 else 0
    if not columns and os.isatty(descriptor):
        columns = os.get_terminal_size(descriptor).columns
    return max(least, min(columns or default, most))


def _lay_out(text: str, indent: int, columns: int, *, wraps: bool) -> list[str]:
    encoded = text.replace("\0", "\ufffd").encode("utf-8", "surrogatepass")
    return extension.lay_out(encoded, indent, columns, wraps).split("\n")[:-1]


def clean(text: str, columns: int = _ENDLESS) -> str:
    """Control and format characters become U+FFFD. What is too long loses its middle."""
    return _lay_out(text, 0, columns, wraps=False)[0]


def duration(seconds: float) -> str:
    return extension.duration(round(min(seconds, 1e12) * 1e6))


def size(amount: float) -> str:
    return extension.size(round(min(amount, 1e18)))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Page:
    """Lines that fit. One that is not indented is a heading."""

    def __init__(self, columns: int) -> None:
        self.columns = columns
        self.lines: list[str] = []

    def line(self, text: str, indent: int = 0) -> None:
        self.lines += _lay_out(text, indent, self.columns, wraps=False)

    def whole(self, text: str, indent: int) -> None:
        """For what is to be copied, and so is no use cut."""
        self.lines.append(" " * indent + clean(text))

    def heading(self, text: str) -> None:
        self.line("")
        self.line(text)

    def paragraph(self, text: str, indent: int) -> None:
        self.lines += _lay_out(text, indent, self.columns, wraps=True)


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
