"""What the kernel has counted for another process."""

from __future__ import annotations

import os
import re
import time
from pathlib import Path
from typing import Iterable


def process_cpu(pid: int) -> float:
    """Seconds, of ended threads too. The clock is the one that `clock_getcpuclockid` names."""
    return time.clock_gettime((~pid << 3) | 2)


def threads_cpu(pid: int, threads: Iterable[int]) -> float:
    paths = (Path(f"/proc/{pid}/task/{thread}/schedstat") for thread in threads)
    return sum(int(path.read_text().split()[0]) for path in paths) / 1e9


def split_cpu(pid: int, program: list[int]) -> tuple[float, float]:
    """The CPU seconds of the threads in `program`, and of all others, at one moment."""
    before = threads_cpu(pid, program)
    for _ in range(100):
        whole, after = process_cpu(pid), threads_cpu(pid, program)
        if after == before:
            break
        before = after
    return after, whole - after


def threads(pid: int, named: str = "") -> list[int]:
    folder = Path(f"/proc/{pid}/task")
    every = map(int, os.listdir(folder))
    return [each for each in every if (folder / f"{each}/comm").read_text().startswith(named)]


def switches(pid: int, among: Iterable[int], kind: str = r"\w+") -> int:
    """How often those threads have left a CPU. `kind` may be `voluntary`."""
    texts = (Path(f"/proc/{pid}/task/{thread}/status").read_text() for thread in among)
    pattern = re.compile(rf"^{kind}_ctxt_switches:\s*(\d+)", re.MULTILINE)
    return sum(int(count) for text in texts for count in pattern.findall(text))


def catches(pid: int, signal: int) -> bool:
    text = Path(f"/proc/{pid}/status").read_text()
    return bool(int(re.findall(r"^SigCgt:\s*(\w+)", text, re.MULTILINE)[0], 16) >> signal - 1 & 1)


def memory(pid: int, field: str) -> float:
    """MiB of `Rss`, or of `Pss`, in which a shared page is divided among its users."""
    text = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return int(re.findall(rf"^{field}:\s*(\d+)", text, re.MULTILINE)[0]) / 1024
