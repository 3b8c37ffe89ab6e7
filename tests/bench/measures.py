"""What is compared between the tools: each measure, and the workloads that it is taken on."""

from __future__ import annotations

from typing import Callable, NamedTuple

import figures
from cases import CASES, Case
from figures import Spread
from results import Results
from tools import Tool


class Measure(NamedTuple):
    marker: str  # of its table in the page
    title: str
    figure: Callable[[Results, Case, Tool], Spread]
    scenes: tuple[str, ...]
    shows_baselines: bool = False  # whose own range is the machine's noise
    less_is_better: bool = True

    @property
    def cases(self) -> list[Case]:
        return [case for scene in self.scenes for case in CASES if case.scene == scene]


_COSTS = ("pool", "tasks", "fastapi", "gunicorn", "bookshop")
MEASURES = (
    Measure("cpu", "Own CPU, %", figures.own_cpu, _COSTS),
    Measure("handlers", "In signal handlers, %", figures.in_handlers, ("pool",)),
    Measure("rate", "Samples a second", figures.rate, ("pool",), less_is_better=False),
    Measure("held-up", "Held up, %", figures.held_up, ("pool",), True),
    Measure("memory", "Memory, MiB", figures.memory, _COSTS),
    Measure("false-stacks", "False stacks, %", figures.false_stacks, ("chains",)),
    Measure("shares", "Error of the shares", figures.share_errors, ("bursts", "tasks")),
)
