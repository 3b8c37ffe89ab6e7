"""What a command reads: a running profiler, or a saved profile."""

from __future__ import annotations

import codecs
import json
import os
import re
import stat
import sys
from typing import BinaryIO, Callable, Mapping, Tuple

from liveflame._endpoint import dashboards
from liveflame._extension import extension
from liveflame._stderr import describe
from liveflame._terminal import folder
from liveflame._terminal.client import Client
from liveflame._terminal.frames import Json

Query = Mapping[str, str]
Source = Tuple[bytes, Tuple[Tuple[bytes, bytes], ...], bytes]  # as the extension takes a file

_LARGEST_FILE = 1 << 30
_NOT_SAVED = ("last", "from", "to", "seconds", "operation_id", "trace_id")


class Live:
    def __init__(self, client: Client, filters: Query) -> None:
        self.name = client.name
        self.client = client
        self.filters = filters

    def profile(self, query: Query) -> bytes:
        self.client.check()
        return self.client.get("profile", {**self.filters, **query})


class Saved:
    def __init__(self, name: str, content: bytes, choice: folder.Choice | None = None) -> None:
        """`choice` is how it was picked from a record folder: there, `to` picks the file."""
        self.name = name
        # As a redirection in PowerShell leaves it.
        is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        self._content = content.decode("utf-16", "replace").encode() if is_utf16 else content
        self.choice = choice

    def source(self, query: Query) -> Source:
        pairs = [pair for pair in query.items() if not (self.choice and pair[0] == "to")]
        for name, _ in pairs:
            if name in _NOT_SAVED:
                raise ValueError(
                    f"--{name.replace('_', '-')} needs a running profiler: a saved profile is the "
                    f"sum of its window{'; --to picks a file from a folder' if self.choice else ''}"
                )
        encoded = tuple((name.encode(), os.fsencode(value)) for name, value in pairs)
        return self._content, encoded, os.fsencode(self.name)

    def profile(self, query: Query) -> bytes:
        return _body(extension.convert(*self.source(query)), self.name)

    def whole(self, query: Query) -> Json:
        """The JSON profile, parsed, with all the modes that the file has."""
        return {**json.loads(self.profile({**query, "format": "json"}))}


def diff(before: Source, after: Source) -> str:
    return _body(extension.diff(before, after), "the comparison").decode()


def combine(sources: list[Source]) -> tuple[bytes, list[str]]:
    """Also a line for each that cannot be read."""
    code, body, left_out = extension.combine(*sources)
    return _body((code, body), "the report"), left_out.decode(errors="replace").splitlines()


def _body(reply: tuple[int, bytes], what: str) -> bytes:
    code, body = reply
    if code == 200:
        return body
    message = body.decode(errors="replace") or f"{what} takes more memory than there is"
    raise ValueError(message) if code == 400 else OSError(message)


def resolve(word: str | None, query: Query, token: Callable[[], str]) -> Live | Saved:
    """A dashboard that is found here has its own token: the user's goes only where they said."""
    if word is None:
        return _the_only_one()
    if word.isascii() and word.isdigit() and len(word) < 10:
        return _of_process(int(word))
    if word == "-":
        return Saved("the standard input", _read_all(sys.stdin.buffer, "the standard input"))
    if not os.path.lexists(word):
        if re.match(r"unix:|[A-Za-z]+://", word):
            return _at(word, token())
        if re.fullmatch(r"([\w.-]+|\[[\w:.%]+\]):\d+(/.*)?", word):
            return _at("http://" + word, token())
    try:
        kind = os.stat(word).st_mode
        if stat.S_ISSOCK(kind):
            return _at("unix:" + word, token())
        if stat.S_ISDIR(kind):
            return _from_folder(word, query)
        return Saved(repr(word), _read(word))
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(f"cannot read {error.filename or word!r}: {error.strerror}") from None


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return _read_all(file, repr(path))


def _read_all(file: BinaryIO, name: str) -> bytes:
    """In pieces: `read(size)` reserves all of `size`, and a device may never end."""
    pieces, size = [], 0
    while piece := file.read(1 << 20):
        pieces.append(piece)
        size += len(piece)
        if size > _LARGEST_FILE:
            raise OSError(f"{name} is over 1 GiB, which no liveflame profile is")
    return b"".join(pieces)


def _number(query: Query, name: str, kind: Callable[[str], float]) -> float | None:
    try:
        return kind(query[name]) if name in query else None
    except ValueError:
        raise ValueError(f"--{name} must be a number, not {query[name]!r}") from None


def _from_folder(path: str, query: Query, tries: int = 3) -> Saved:
    found = folder.records(path)
    pid = _number(query, "pid", int)
    try:
        runs = [record for record in found if record.pid == pid] or _with_worker(found, pid)
        picked = folder.pick(runs, _number(query, "to", float))
        return Saved(repr(picked.path), _read(picked.path), folder.Choice(picked, found))
    except FileNotFoundError:
        if not tries:
            raise
        return _from_folder(path, query, tries - 1)  # a newer one has just replaced it


def with_companions(target: Live | Saved, query: Query) -> list[Live | Saved]:
    """A file that was picked from a folder, and one of each run that was recorded beside it."""
    if not isinstance(target, Saved) or not target.choice or "pid" in query:
        return [target]
    others = target.choice.companions(_number(query, "to", float))
    return [target, *(_from_run(record, target.choice.found) for record in others)]


def _from_run(record: folder.Record, found: list[folder.Record]) -> Saved:
    try:
        content = _read(record.path)
    except FileNotFoundError:  # a newer one has just replaced it
        later = folder.records(os.path.dirname(record.path))
        record = max((each for each in later if each.run == record.run), default=record)
        content = _read(record.path)
    return Saved(repr(record.path), content, folder.Choice(record, found))


def _with_worker(found: list[folder.Record], pid: float | None) -> list[folder.Record]:
    """The newest run's files in which that process is listed: a name has only the owner's pid."""
    if pid is None:
        return found
    listed = re.compile(rb'"pid":\s*%d\s*,\s*"parent"' % pid)
    for record in reversed(found):
        if listed.search(_read(record.path)):
            return [each for each in found if each.run == record.run and each <= record]
    raise OSError(f"no recording in {os.path.dirname(found[0].path)!r} has process {pid}")


def read_record(record: folder.Record) -> Json:
    return Saved(repr(record.path), _read(record.path)).whole({})


def _at(address: str, token: str) -> Live:
    client = Client(address, token)
    if not client.token:
        for dashboard in dashboards():
            is_socket = dashboard.path and address.startswith("unix:")
            if dashboard.url == (f"unix:{os.path.abspath(address[5:])}" if is_socket else address):
                client.token = dashboard.token
    return Live(client, {})


def nothing_runs() -> str:
    if os.geteuid() == 0:
        return "no dashboard is running; for one in a container, run this inside it"
    return (
        "no dashboard of yours is running; for another user's, run this under sudo -u USER, "
        "and for one in a container, inside it"
    )


def _the_only_one() -> Live:
    found = {dashboard.pid: dashboard for dashboard in dashboards()}
    if not found:
        raise OSError(nothing_runs())
    if len(found) > 1:
        named = ", ".join(f"{pid} ({each.command})" for pid, each in list(found.items())[:8])
        raise ValueError(f"{len(found)} dashboards are running, so give a pid: {named}")
    return Live(Client.of(found.popitem()[1]), {})


def _of_process(pid: int) -> Live:
    """An owner's pid stands for all of its processes, and a worker's for that worker."""
    found = dashboards()
    for dashboard in found:
        if dashboard.pid == pid:
            return Live(Client.of(dashboard), {})
    ended, trouble = None, ""
    for client in map(Client.of, found):
        try:
            processes = client.json("processes", {}, timeout=3)["processes"]
        except OSError as error:
            trouble = f"; {describe(error)}"
            continue
        for process in processes:
            if process["pid"] == pid:
                ended = Live(client, {"pid": str(pid)})
                if process["alive"]:
                    return ended
    if ended:
        return ended
    if os.path.lexists(str(pid)):
        raise OSError(f"no dashboard has process {pid}; for the file, write ./{pid}")
    if not os.path.exists(f"/proc/{pid}"):
        raise OSError(f"there is no process {pid}")
    cure = f"liveflame attach {pid} starts one, and liveflame ps lists those that you can reach"
    raise OSError(f"no dashboard has process {pid}{trouble}; {cure}")
