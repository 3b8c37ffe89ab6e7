"""Times a profiler's signal handlers on the program's own thread, without asking the profiler.

Signals are held back while a millisecond of work runs, so that any which is due is delivered
inside the call that lets it in. That call is timed by the thread's CPU clock. Less its cost with
nothing due, this leaves the kernel's delivery, the handler, and the return from it.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` would turn each mask into enums
import signal
import statistics
import time
from typing import Callable

_HELD = [int(each) for each in signal.valid_signals() - {signal.SIGSEGV, signal.SIGBUS}]


class HandlerClock:
    def __init__(self) -> None:
        self._with_signal: list[float] = []
        self._without: list[float] = []

    def run(self, work: Callable[[], object]) -> None:
        before = _signal.pthread_sigmask(signal.SIG_BLOCK, _HELD)
        work()
        times = self._with_signal if _signal.sigpending() else self._without
        began = time.thread_time()
        _signal.pthread_sigmask(signal.SIG_SETMASK, before)
        times.append(time.thread_time() - began)

    def signals(self) -> int:
        return len(self._with_signal)

    def seconds(self) -> float:
        return sum(self._with_signal) - self.signals() * statistics.median(self._without or [0])
