"""How much more CPU time the same work takes under liveflame, and under other heap profilers."""

from __future__ import annotations

import json
from typing import NamedTuple

from rig import HERE, Rig
from sink import Sink
from trial import Figures

LOOPS = {"json": "JSON", "objects": "Small objects", "ast": "`ast.parse`", "template": "A template"}
SERVICES = {"fastapi": "FastAPI", "flask": "Flask", "bookshop": "Django"}


class Comparison(NamedTuple):
    title: str
    tool: str  # for inside.py
    baseline: str


ALL = Comparison("liveflame, in all", "liveflame", "none")
HEAP = Comparison("Its heap sampling", "liveflame", "liveflame-off")
OURS = (
    ALL,
    Comparison("Its sampling of time", "liveflame-bare", "none"),
    Comparison("Its hooks in libraries", "liveflame-off", "liveflame-bare"),
    HEAP,
)
HEAP_PEERS = (
    Comparison("`ddtrace`'s heap sampling", "ddtrace", "ddtrace-off"),
    Comparison("`pyroscope`'s heap sampling", "pyroscope", "pyroscope-off"),
    Comparison("`memray`", "memray", "none"),
    Comparison("`memray`, with Python's allocators", "memray-python", "none"),
)
NOISE = Comparison("No profiler, twice", "none-again", "none")


def slowdown(rig: Rig) -> Figures:
    """By work and by comparison's title: the percentage in each turn."""
    figures: Figures = {}
    for work in (*SERVICES, *LOOPS):
        comparisons = (*OURS, *(HEAP_PEERS if work in LOOPS else ()), NOISE)
        tools = {name for each in comparisons for name in (each.tool, each.baseline)}
        with Sink() as sink, rig.spawner(180) as spawn:
            host = spawn.command(rig.program("python"), HERE / "turns.py", work, sink.url, *tools)
            assert host.wait(180) == 0, host.stderr[-400:]
            turns = [json.loads(line) for line in host.stdout.splitlines() if line[:1] == "{"]
        figures[work] = {
            each.title: [100 * (turn[each.tool] / turn[each.baseline] - 1) for turn in turns]
            for each in comparisons
        }
    return figures
