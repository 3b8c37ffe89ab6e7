"""Reads the entries that listeners leave for `liveflame ps`. server/http/registry.h has the format.

They lie in folders that every user can write to, so an entry counts only if the kernel bears it
out: its owner is the user of the process that it names, and that process still has the socket.
"""

from __future__ import annotations

import _socket
import os
import re
import stat
from typing import NamedTuple

from liveflame._endpoint import registry_entries, with_token
from liveflame._family import identity

_LONGEST = 4096
_URL = r"https?://(?:localhost|([0-9.]+)|\[([0-9A-Fa-f:.]+)(?:%25[\w.-]+)?\]):([0-9]{1,5})/"


class Dashboard(NamedTuple):
    pid: int
    user: int
    command: str  # any text: clean it for a terminal
    url: str  # without the token; `unix:PATH` for a Unix socket
    path: str  # of the Unix socket, or empty
    token: str

    @property
    def link(self) -> str:
        """What to show: the URL with its token, or the socket's."""
        return self.url if self.path else with_token(self.url, self.token)


def read(override: str) -> list[Dashboard]:
    dashboards = filter(None, map(_load, registry_entries(override)))
    # A service that has dropped its privileges has an entry under each user.
    return sorted({(each.pid, each.url): each for each in dashboards}.values())


def _load(path: str) -> Dashboard | None:
    try:
        owner, fields = _fields(path)
        pid = int(fields["pid"])
        users = _users_of(pid)
        if (
            identity(pid) != f"{pid}:{fields['started']}"
            or (owner != 0 and owner not in users)
            or not _is_sound(fields["url"], fields["token"])
            or not _has_socket(pid, int(fields["descriptor"]), int(fields["inode"]))
        ):
            return None
        url = fields["url"]
        socket = url[len("unix:") :] if url.startswith("unix:") else ""
        return Dashboard(pid, users[0], fields["command"], url, socket, fields["token"])
    except (OSError, ValueError, LookupError):
        return None  # another user's, half written, or of a process that has ended


def _fields(path: str) -> tuple[int, dict[str, str]]:
    """The file's owner, and what it says."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        file = os.fstat(descriptor)
        if not stat.S_ISREG(file.st_mode) or os.geteuid() not in (0, file.st_uid):
            raise ValueError("not an entry of ours")
        pieces = os.fsdecode(os.read(descriptor, _LONGEST)).split("\0")[:-1]
    finally:
        os.close(descriptor)
    return file.st_uid, dict(piece.partition("=")[::2] for piece in pieces)


def _is_sound(url: str, token: str) -> bool:
    """Root reads every user's entries, and prints and calls what they name."""
    if not re.fullmatch("[!-~]+", token):
        return False
    match = re.fullmatch(_URL, url, re.ASCII)
    if not match:
        return url.startswith("unix:/")
    if match[1] or match[2]:  # it raises OSError for what is no address
        _socket.inet_pton(_socket.AF_INET if match[1] else _socket.AF_INET6, match[1] or match[2])
    return 0 < int(match[3]) < 65536


def _users_of(pid: int) -> list[int]:
    """Real, effective and saved."""
    with open(f"/proc/{pid}/status", "rb") as status:
        lines = [line for line in status if line.startswith(b"Uid:")]
    return [int(word) for word in lines[0].split()[1:4]]


def _has_socket(pid: int, descriptor: int, inode: int) -> bool:
    """An `exec` keeps the pid and its start time, but closes the socket."""
    try:
        return os.readlink(f"/proc/{pid}/fd/{descriptor}") == f"socket:[{inode}]"
    except PermissionError:  # after a change of user, only root may read them
        return True
