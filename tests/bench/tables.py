"""The page's tables, in Markdown, by the name of their marker."""

from __future__ import annotations

import math
import statistics
from typing import Iterable, Iterator, Sequence

from cases import CASES, Case
from figures import brief, count_false, is_blind, own_cpu, with_range
from measures import MEASURES, Measure
from results import Absent, Results
from slowdown import HEAP_PEERS, LOOPS, NOISE, OURS, SERVICES
from targets import judge_targets
from tools import PEERS, TOOLS, Liveflame, Tool

_NOT_RUN = "Not measured in this run."


def make_tables(results: Results) -> dict[str, str]:
    targets = [(*row[:3], f"**{row.verdict}**") for row in judge_targets(results)]
    failures = [
        f"- `{key}` failed {len(why)} of {results.count(key)} times: `{why[0].replace('`', '')}`"
        for key, why in results.failures().items()
    ]
    wins = [row for each in MEASURES if each.less_is_better for row in _wins(results, each)]
    heads = ("", "Workload", "Ahead beyond the spread", "Ahead within it")
    return {
        "targets": _table(("At 100 Hz", "Target", "Measured", ""), targets),
        "wins": _table(heads, wins) if wins else "No peer is ahead in the figures below.",
        **{measure.marker: _grid(results, measure) for measure in MEASURES},
        "alone": _alone(results),
        "slowdown": _slowdown(results),
        "timings": _timings(results),
        "failures": "\n".join(failures) or "No run failed.",
        "setting": _table(("", ""), results.setting.items()),
    }


def _wins(results: Results, measure: Measure) -> Iterator[Sequence[str]]:
    """Each peer is held against liveflame on the same interpreter."""
    ours_on = {tool.python: tool for tool in TOOLS if isinstance(tool, Liveflame)}
    for case in measure.cases:
        clear, near = [], []
        for peer in PEERS:
            try:
                theirs = measure.figure(results, case, peer)
                ours = measure.figure(results, case, ours_on[peer.python])
                is_clear = theirs.high + _noise(results, measure, case, peer) < ours.low
            except Absent:
                continue
            if is_blind(results, case, peer):
                continue
            if is_clear:
                clear.append(f"`{peer.name}`, {brief(theirs.middle)} against {brief(ours.middle)}")
            elif theirs.middle < ours.middle:
                near.append(f"`{peer.name}`")
        if clear or near:
            yield measure.title, case.title, "; ".join(clear), ", ".join(near)


def _noise(results: Results, measure: Measure, case: Case, peer: Tool) -> float:
    """The gap between two ranges that the machine alone could explain."""
    if results.count(f"{case.name}/{peer.name}") < 2:
        return math.inf
    if not measure.shows_baselines:
        return 0
    (none,) = (tool for tool in TOOLS if tool.python == peer.python and not tool.profiles)
    alone = measure.figure(results, case, none)
    return alone.high - alone.low


def _grid(results: Results, measure: Measure) -> str:
    """Without the rows and columns that have no figure."""

    def has_figure(case: Case, tool: Tool) -> bool:
        return _cell(results, measure, case, tool) not in ("*not run*", "*cannot*")

    shown = [tool for tool in TOOLS if tool.profiles or measure.shows_baselines]
    cases = [case for case in measure.cases if any(has_figure(case, tool) for tool in shown)]
    rows = [
        (f"`{tool.name}`", *(_cell(results, measure, case, tool) for case in cases))
        for tool in shown
        if any(has_figure(case, tool) for case in cases)
    ]
    rounds = [max(results.count(f"{case.name}/{tool.name}") for tool in TOOLS) for case in cases]
    rows.append(("*Rounds*", *(f"*{count}*" for count in rounds)))
    return _table(("", *(case.title for case in cases)), rows) if cases else _NOT_RUN


def _alone(results: Results) -> str:
    """The workloads that only liveflame is run on."""
    (ours,) = (tool for tool in TOOLS if tool.name == "liveflame")
    measure = Measure("alone", "Own CPU, %", own_cpu, ())
    cases = [case for case in CASES if not case.has_peers]
    rows = [(case.title, _cell(results, measure, case, ours)) for case in cases]
    return _table(("", measure.title), rows)


def _slowdown(results: Results) -> str:
    try:
        run = results.runs("slowdown")[0]
    except Absent:
        return _NOT_RUN

    def cell(turns: list[float] | None) -> str:
        return "{1:.1f} ({0:.1f} to {2:.1f})".format(*statistics.quantiles(turns)) if turns else ""

    works = {**SERVICES, **LOOPS}
    titles = [each.title for each in (*OURS, *HEAP_PEERS, NOISE)]
    rows = [(title, *(cell(run[work].get(title)) for work in works)) for title in titles]
    return _table(("Percent", *works.values()), rows)


def _timings(results: Results) -> str:
    try:
        columns = results.runs("timings")[0]["times"]
    except Absent:
        return _NOT_RUN
    names = next(iter(columns.values()))
    rows = [(name, *(brief(1000 * each[name]) for each in columns.values())) for name in names]
    return _table(("Milliseconds", *columns), rows)


def _cell(results: Results, measure: Measure, case: Case, tool: Tool) -> str:
    try:
        text = with_range(measure.figure(results, case, tool))
    except Absent as reason:
        return f"*{reason}*"
    if is_blind(results, case, tool):
        text += " *and saw nothing*"
    elif case.scene == "chains":
        text += f" of {count_false(results, case, tool)[1]:,.0f}"
    return text + (" *and failed*" if f"{case.name}/{tool.name}" in results.failures() else "")


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head, *body = (
        "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in (heads, *rows)
    )
    return "\n".join([head, "|---" * len(heads) + "|", *body])
