"""How a process becomes a worker: one that sends its samples to the owner of its family's page."""

from __future__ import annotations

import os
import sys

from liveflame import _greenlets
from liveflame._control import load_extension
from liveflame._family import TICKET

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Callable

    from liveflame._options import Settings

ALONE, OWNER, WORKER = range(3)  # as in server/cluster/failover.h

# A fork under one of these leads straight to an exec, and is to stay cheap.
_SPAWNERS = ("_execute_child", "_spawnvef", "create_subprocess_exec", "create_subprocess_shell")


def configure(settings: Settings) -> None:
    from liveflame import _native

    _native.configure(
        settings.get("hz"),
        settings.get("profiler_memory"),
        round(settings.get("blocked_after", 0) * 1e6),
        round(settings.get("slow_after", 0) * 1e6),
        settings.get("capture"),
        settings.get("native"),
    )


class Ticket:
    """What lets a spawned child in. It is in the environment, which other users cannot read."""

    # What a worker must know before it samples. The owner tells it the rest.
    _SETTINGS = ("capture", "profiler_memory", "blocked_after", "slow_after")

    def __init__(self, text: str) -> None:
        """Raises ValueError if it is not one."""
        self.text = text
        self._name, self._secret, founder, origin, *values = text.split(":")
        self._founder, self._origin = int(founder), int(origin)
        self.flags = {name: value for name, value in zip(self._SETTINGS, values) if value}

    @classmethod
    def new(cls, settings: Settings) -> Ticket:
        from liveflame import _native

        texts = settings.texts()
        words = [os.urandom(16).hex(), os.urandom(16).hex(), os.geteuid(), _native.timeline(0)]
        return cls(":".join(map(str, words + [texts.get(name, "") for name in cls._SETTINGS])))

    @classmethod
    def inherited(cls) -> Ticket | None:
        try:
            return cls(os.environ.get(TICKET, ""))
        except ValueError:
            return None

    def enter(self, settings: Settings, at_exit: Callable[[], None], *, may_own: bool) -> int:
        """Returns the role, which is ALONE if the family is out of reach."""
        load_extension()
        from liveflame import _native

        _native.timeline(self._origin)
        configure(settings)
        try:
            _native.enter(self._name, self._secret, self._founder, may_own)
        except OSError:
            return ALONE
        _greenlets.follow()
        _follow_forks(at_exit)
        return _native.role()


_at_exit: list[Callable[[], None]] = []


def _follow_forks(at_exit: Callable[[], None]) -> None:
    if not _at_exit:
        _at_exit.append(at_exit)
        os.register_at_fork(after_in_child=_after_fork)


def _after_fork() -> None:
    frame: FrameType | None = sys._getframe()
    for _ in range(6):  # gevent has the most frames in between
        frame = frame.f_back if frame else None
        if frame and frame.f_code.co_name in _SPAWNERS:
            return
    # Not by an import, whose lock a thread that is gone may hold.
    if sys.modules["liveflame._native"].follow():
        util = sys.modules.get("multiprocessing.util")
        if hasattr(util, "Finalize"):
            util.register_after_fork(_retire, _add_finalizer)  # type: ignore[union-attr]


def _add_finalizer(finalizer: Callable[[], None]) -> None:
    sys.modules["multiprocessing.util"].Finalize(None, finalizer, exitpriority=-1000)


def _retire() -> None:
    """A child of `multiprocessing` ends with `os._exit`, which would cost it its last batch."""
    threading = sys.modules["threading"]
    current = threading.current_thread()
    if all(thread.daemon or thread is current for thread in threading.enumerate()):
        _at_exit[0]()
        sys.modules["liveflame._native"].retire()
