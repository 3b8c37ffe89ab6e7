"""Picks a file from a record folder. server/saved/names.h has the form of the names."""

from __future__ import annotations

import calendar
import os
import re
from typing import NamedTuple

from liveflame._terminal.screen import duration

_NAME = re.compile(
    r"liveflame-(\d{4})(0[1-9]|1[0-2])(\d\d)T(\d\d)(\d\d)(\d\d)\.(\d{3})Z"
    r"-(\d+)-([0-9a-f]{8})-(\d+)s(-finding|-exit)?\.json",
    re.ASCII,
)
_RUNS_NAMED = 3


class Record(NamedTuple):
    written: float
    pid: int
    run: str
    age: int
    path: str


def records(folder: str) -> list[Record]:
    """Oldest first. Raises OSError if there is none."""
    found = []
    for name in os.listdir(folder):
        match = _NAME.fullmatch(name)
        if match and match[1] >= "1970":
            *date, millisecond, pid = map(int, match.groups()[:8])
            written = calendar.timegm(tuple(date)) + millisecond / 1000
            found.append(Record(written, pid, match[9], int(match[10]), os.path.join(folder, name)))
    if not found:
        raise OSError(f"{folder!r} holds no recording; liveflame run --record-dir DIR makes them")
    return sorted(found)


def pick(found: list[Record], pid: float | None, to: float | None) -> Record:
    """The newest, or the first that reaches `to`; of the runs with that pid, if there are any."""
    found = [record for record in found if record.pid == pid] or found
    return next((record for record in found if to is not None and record.written >= to), found[-1])


def notes(found: list[Record], picked: Record) -> list[str]:
    """Which file is read, and where other runs ended: after a restart, one of those is wanted."""
    last = {record.run: record for record in found if record.run != picked.run}
    others = sorted(last.values(), reverse=True)
    # In a crash loop, the run that matters is the long one before it.
    named = {*others[: _RUNS_NAMED - 1], *sorted(others, key=lambda record: record.age)[-1:]}
    lines = [f"reading {picked.path}"]
    for record in sorted(named, reverse=True):
        lines.append(f"another run's last file, {duration(record.age)} in: {record.path}")
    if len(others) > len(named):
        lines.append(f"other runs in the folder: {len(others) - len(named)}")
    return lines
