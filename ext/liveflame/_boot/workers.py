"""How a process becomes a worker: one that sends its samples to the owner of its family's page."""

from __future__ import annotations

import os
import sys

from liveflame import _greenlets, _integrations
from liveflame._extension import extension
from liveflame._family import TICKET
from liveflame._options import OPTIONS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

    from liveflame._options import Settings

ALONE, OWNER, WORKER = range(3)  # as in server/cluster/failover.h

# A fork under one of these leads straight to an exec, and is to stay cheap.
_SPAWNERS = ("_execute_child", "_spawnvef", "create_subprocess_exec", "create_subprocess_shell")


class Ticket:
    """How a spawned child finds its family. The owner decides whether to let it in."""

    # What a worker must know before it samples. The owner tells it the rest.
    _SETTINGS = tuple(option.name for option in OPTIONS if option.to_c)

    def __init__(self, text: str) -> None:
        """Raises ValueError if it is not one."""
        self.text = text
        self._name, self._secret, founder, origin, *values = text.split(":")
        self._founder, self._founder_pid = map(int, founder.split("/"))
        self._origin = int(origin)
        self.flags = {name: value for name, value in zip(self._SETTINGS, values) if value}

    @classmethod
    def new(cls, settings: Settings) -> Ticket:
        texts = settings.texts()
        founder = f"{os.geteuid()}/{os.getpid()}"
        words = [os.urandom(16).hex(), os.urandom(16).hex(), founder, extension.clock_origin(0)]
        return cls(":".join(map(str, words + [texts.get(name, "") for name in cls._SETTINGS])))

    @classmethod
    def inherited(cls) -> Ticket | None:
        try:
            return cls(os.environ.get(TICKET, ""))
        except ValueError:
            return None

    def enter(self, settings: Settings, *, may_own: bool) -> int:
        """Returns the role, which is ALONE if the family is out of reach."""
        extension.clock_origin(self._origin)
        extension.configure(settings.for_c())
        try:
            extension.enter(self._name, self._secret, self._founder, self._founder_pid, may_own)
        except OSError:
            return ALONE
        _greenlets.follow()
        _integrations.configure(settings.get("integrations"))
        _follow_forks()
        return extension.role()


_follows_forks = False


def _follow_forks() -> None:
    global _follows_forks  # noqa: PLW0603
    if not _follows_forks:
        _follows_forks = True
        os.register_at_fork(after_in_child=_after_fork)


def _after_fork() -> None:
    frame: FrameType | None = sys._getframe()
    for _ in range(6):  # gevent has the most frames in between
        frame = frame.f_back if frame else None
        if frame and frame.f_code.co_name in _SPAWNERS:
            return
    extension.follow()
