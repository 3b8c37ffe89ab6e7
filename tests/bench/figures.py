"""Turns saved runs into the figures that the page shows. Each raises `Absent` if it has none."""

from __future__ import annotations

import statistics
from collections import Counter
from typing import Any, Iterable, NamedTuple

from cases import Case
from judges import share_error, share_noise
from results import Absent, Results
from rig import NEWEST
from tools import Tool


class Spread(NamedTuple):
    middle: float
    low: float
    high: float


def spread(values: Iterable[float]) -> Spread:
    ordered = sorted(values)
    return Spread(statistics.median(ordered), ordered[0], ordered[-1])


def runs_of(results: Results, case: Case, tool: Tool) -> list[dict[str, Any]]:
    if case.mode in tool.cannot:
        raise Absent("cannot")
    return results.runs(f"{case.name}/{tool.name}")


def is_blind(results: Results, case: Case, tool: Tool) -> bool:
    """Whether its profiles hold nothing of the measured work."""
    return tool.profiles and not any(run["samples"] for run in runs_of(results, case, tool))


def baseline(results: Results, case: Case, tool: Tool, field: str) -> float:
    name = "none-3.15" if tool.python == NEWEST else "none"
    return spread(run[field] for run in results.runs(f"{case.name}/{name}")).middle


def own_cpu(results: Results, case: Case, tool: Tool) -> Spread:
    """Percent of a core. Handlers are timed in the pools only, and scaled from there to the rest:
    a peer's from a stack of 30 frames, and liveflame's from one of 150."""
    runs = runs_of(results, case, tool)
    if case.scene in ("pool", "deep"):
        return spread(100 * (run["threads"] + run["handlers"]) for run in runs)
    alone = results.runs(f"{'deep' if tool.name == 'liveflame' else 'pool-1'}/{tool.name}")
    per_second = spread(run["handlers"] / run["program"] for run in alone).middle
    return spread(100 * (run["threads"] + per_second * run["program"]) for run in runs)


def in_handlers(results: Results, case: Case, tool: Tool) -> Spread:
    return spread(100 * run["handlers"] for run in runs_of(results, case, tool))


def rate(results: Results, case: Case, tool: Tool) -> Spread:
    """Samples a second of the busy thread. Where a signal takes them, the signals are counted."""
    runs = runs_of(results, case, tool)
    return spread(run["signals"] or run["samples"] / run["seconds"] for run in runs)


def held_up(results: Results, case: Case, tool: Tool) -> Spread:
    return spread(100 * run["held_up"] for run in runs_of(results, case, tool))


def memory(results: Results, case: Case, tool: Tool) -> Spread:
    runs = runs_of(results, case, tool)
    return spread(run["memory"] - baseline(results, case, tool, "memory") for run in runs)


def count_false(results: Results, case: Case, tool: Tool) -> tuple[float, float]:
    """The stacks that never existed, and all that were judged."""
    runs = runs_of(results, case, tool)
    return sum(run["false"] for run in runs), sum(run["samples"] for run in runs)


def false_stacks(results: Results, case: Case, tool: Tool) -> Spread:
    """Percent, of all rounds together."""
    false, samples = count_false(results, case, tool)
    rounds = spread(100 * run["false"] / run["samples"] for run in _sampled(results, case, tool))
    return rounds._replace(middle=100 * false / samples)


def share_errors(results: Results, case: Case, tool: Tool) -> Spread:
    """The error of all rounds together, in points, give or take what chance could explain."""
    weights: Counter[str] = Counter()
    truth: Counter[str] = Counter()
    runs = _sampled(results, case, tool)
    for run in runs:
        weights.update(run["weights"])
        truth.update(run[case.mode])
    if not sum(weights.values()):
        raise Absent("weighed nothing")
    error = share_error(weights, truth)
    noise = share_noise(truth, sum(run["samples"] for run in runs))
    return Spread(error, max(error - noise, 0), min(error + noise, 100))


def _sampled(results: Results, case: Case, tool: Tool) -> list[dict[str, Any]]:
    if is_blind(results, case, tool):
        raise Absent("saw nothing")
    return [run for run in runs_of(results, case, tool) if run["samples"]]


def brief(value: float) -> str:
    """Two significant digits, and never an exponent."""
    digits = sum(abs(value) < limit for limit in (9.95, 0.995, 0.0995))
    text = f"{value:,.{digits}f}"
    return "0" if text.strip("-0.") == "" else text


def with_range(figure: Spread) -> str:
    low, high = brief(figure.low), brief(figure.high)
    return brief(figure.middle) + ("" if low == high else f" ({low} to {high})")
