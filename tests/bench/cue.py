"""The workload's side of its talk with the benchmark, in lines on the standard streams."""

from __future__ import annotations

import json
import os
import select
import sys
from typing import Callable, Iterable

_endings: list[Callable[[], object]] = []


def say(**facts: object) -> None:
    os.write(1, json.dumps(facts).encode() + b"\n")


def ready(helpers: Iterable[int] = ()) -> None:
    """`helpers` are the threads, beside the main one, whose CPU time is the program's own."""
    say(pid=os.getpid(), helpers=list(helpers))


def has_come() -> bool:
    return bool(select.select([sys.stdin], [], [], 0)[0])


def seconds() -> float:
    return float(input())


def finish(**truth: object) -> None:
    """Stays until the benchmark has read the clocks, the memory and the profile."""
    say(**truth)
    input()
    end()


def at_end(job: Callable[[], object]) -> None:
    _endings.append(job)


def end() -> None:
    """Leaves without tearing thousands of threads or tasks down."""
    for job in _endings:
        job()
    os._exit(0)
