"""The demo's own options, which the command line checks and hands to `shop.py`."""

from __future__ import annotations

import os
import time

from liveflame._options import Option, Settings, _seconds, whole_number

FAULTS = (
    "hot",
    "blocked-loop",
    "slow-await",
    "gil-hog",
    "deadlock",
    "task-leak",
    "regression",
    "memory-leak",
    "repeated-query",
)
_REGRESSION_AFTER = 60.0  # so that there is a healthy minute to compare it with


def _faults(value: object) -> list[str] | None:
    names = [name.strip() for name in str(value).split(",")]
    return names if set(names) <= set(FAULTS) else None


def _delay(value: object) -> float | None:
    return 0.0 if value in ("0", "0s") else _seconds(value)


DEMO_OPTIONS = (
    Option(
        "fault",
        ("NAME[,NAME]", _faults, f"one or more of {', '.join(FAULTS)}, with commas between"),
        "faults to plant (none)",
    ),
    Option(
        "fault_after",
        ("TIME", _delay, "0, or a time up to 1h, such as 10s"),
        f"when they begin (at once; regression after {_REGRESSION_AFTER:.0f}s)",
    ),
    Option("workers", whole_number("N", 0, 64), "serve from that many forked processes", "0"),
)


def take_program(flags: dict[str, str]) -> list[str]:
    """What follows `python`. Moves the demo's options there from `flags`, once they are checked."""
    given = {each.name: flags.pop(each.name) for each in DEMO_OPTIONS if each.name in flags}
    Plan(given)
    script = os.path.join(os.path.dirname(os.path.abspath(__file__)), "shop.py")
    return [script, *(f"{name}={text}" for name, text in given.items())]


class Plan:
    """How many workers there are, and which faults begin when."""

    def __init__(self, given: dict[str, str]) -> None:
        settings = Settings(given, as_flags=True, options=DEMO_OPTIONS)
        names, after = settings.get("fault") or [], settings.get("fault_after")
        if after is not None and not names:
            raise ValueError(f"{settings.spelling('fault_after')} needs a --fault to begin")
        self.workers: int = settings.get("workers")
        usual = {"regression": _REGRESSION_AFTER}
        self.delays = {name: usual.get(name, 0.0) if after is None else after for name in names}
        self._opened = time.monotonic()

    def has_begun(self, fault: str) -> bool:
        return fault in self.delays and time.monotonic() >= self._opened + self.delays[fault]
