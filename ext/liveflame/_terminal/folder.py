"""Picks a file from a record folder. server/recorder/file_names.h has the form of the names."""

from __future__ import annotations

import os
import re
import time
from typing import NamedTuple

from liveflame._terminal.frames import moment
from liveflame._terminal.screen import duration

_NAME = re.compile(
    r"liveflame-(\d{4})(0[1-9]|1[0-2])(\d\d)T(\d\d)(\d\d)(\d\d)\.(\d{3})Z"
    r"-(\d+)-([0-9a-f]{8})-(\d+)s(-finding|-exit)?\.json",
    re.ASCII,
)
_RUNS_NAMED = 3
_SILENCE = 30  # seconds; a run that samples writes every ten


class Record(NamedTuple):
    written: float
    pid: int
    run: str
    age: int
    is_exit: bool
    path: str


def records(folder: str) -> list[Record]:
    """Oldest first. Raises OSError if there is none."""
    import calendar

    found = []
    for name in os.listdir(folder):
        match = _NAME.fullmatch(name)
        if match and match[1] >= "1970":
            *date, millisecond, pid = map(int, match.groups()[:8])
            written = calendar.timegm(tuple(date)) + millisecond / 1000
            path = os.path.join(folder, name)
            found.append(Record(written, pid, match[9], int(match[10]), match[11] == "-exit", path))
    if not found:
        raise OSError(f"{folder!r} holds no recording; liveflame run --record-dir DIR makes them")
    return sorted(found)


def pick(found: list[Record], to: float | None) -> Record:
    """The newest, or the first that reaches `to`."""
    return next((record for record in found if to is not None and record.written >= to), found[-1])


class Choice(NamedTuple):
    """The file that is read, among the folder's others."""

    picked: Record
    found: list[Record]

    def origin(self) -> str:
        """When it was written, and how its run ended."""
        picked = self.picked
        ago = max(time.time() - picked.written, 0)
        text = f"Recorded {duration(ago)} ago, {_age(picked)} into the run"
        if picked.is_exit:
            return f"{text}, at its exit."
        if picked != self._last_records()[picked.run]:
            return f"{text}, which has later files."
        if ago > _SILENCE:
            return f"{text}. Nothing follows: it was killed, it crashed, or sampling was stopped."
        return f"{text}."

    def was_killed(self, host: str | None) -> bool:
        """Any other ending leaves an exit file. `host` is the one that the file names."""
        picked = self.picked
        if picked.is_exit or picked != self._last_records()[picked.run]:
            return False
        if time.time() - picked.written > _SILENCE and host != os.uname().nodename:
            return host is not None
        return host == os.uname().nodename and not _lives(picked.pid)

    def companions(self, to: float | None) -> list[Record]:
        """Of each other run that overlaps the picked one: the newest file, or the one for `to`."""
        ours = self._last_records()[self.picked.run]
        until = ours.written if to is None else self.picked.written
        return [
            pick([each for each in self.found if each.run == run], to)
            for run, last in self._last_records().items()
            if run != ours.run
            and last.written > ours.written - ours.age
            and last.written - last.age < until
        ]

    def unfinished(self) -> list[Record]:
        """The last files of the other runs that recorded no exit, newest first."""
        last = self._last_records().values()
        others = (each for each in last if each.run != self.picked.run and not each.is_exit)
        return sorted(others, reverse=True)

    def _last_records(self) -> dict[str, Record]:
        return {record.run: record for record in self.found}


def _lives(pid: int) -> bool:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return file.read().rpartition(b")")[2].split()[0] not in (b"Z", b"X")
    except (FileNotFoundError, ProcessLookupError):
        return False


def most_telling(records: list[Record]) -> list[Record]:
    """The newest; and the longest, since in a crash loop the run that matters came before it."""
    longest = sorted(records, key=lambda record: record.age)[-1:]
    return sorted({*records[: _RUNS_NAMED - 1], *longest}, reverse=True)


def title_of(record: Record) -> str:
    return f"pid {record.pid}, last recorded at {moment(record.written)}, {_age(record)} in"


def _age(record: Record) -> str:
    return duration(record.age) if record.age else "under 1 s"
