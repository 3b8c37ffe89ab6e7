"""Holds the results against liveflame's targets."""

from __future__ import annotations

from functools import partial
from typing import Callable, NamedTuple

from cases import CASES
from figures import brief, count_false, in_handlers, is_blind, own_cpu, spread, with_range
from inside import HZ
from judges import share_error, share_noise
from results import Absent, Results
from slowdown import ALL, HEAP, HEAP_PEERS, LOOPS, SERVICES, Comparison
from tools import PEERS, TOOLS, Liveflame, Tool

_CASE = {case.name: case for case in CASES}
_TOOL = {tool.name: tool for tool in TOOLS}
_HALF = "at most half of the cheapest peer's"


class Row(NamedTuple):
    subject: str
    target: str
    figure: str
    verdict: str


def _cpu(results: Results, case: str, tool: str = "liveflame") -> float:
    return own_cpu(results, _CASE[case], _TOOL[tool]).middle


def _cheapest(results: Results, case: str, peers: list[Tool]) -> tuple[float, str]:
    """Of those that saw the work: its cost, and its name, with those of any that failed."""
    costs, failed = [], []
    for peer in peers:
        try:
            if not is_blind(results, _CASE[case], peer):
                costs.append((_cpu(results, case, peer.name), peer.name))
        except Absent as reason:
            failed += [peer.name] * (str(reason) == "failed")
    if not costs:
        raise Absent("no peer has a figure")
    cost, name = min(costs)
    return cost, f"`{name}`'s" + (f" (no figure for {', '.join(failed)})" if failed else "")


def _half_of_cheapest(case: str, results: Results) -> tuple[bool, str]:
    ours, (theirs, whose) = _cpu(results, case), _cheapest(results, case, PEERS)
    return ours <= theirs / 2, f"{brief(ours)}%, which is {ours / theirs:.2f} of {whose}"


def _at_most(case: str, percent: float, results: Results) -> tuple[bool, str]:
    return _cpu(results, case) <= percent, f"{brief(_cpu(results, case))}%"


def _threaded_django(results: Results) -> tuple[bool, str]:
    ours, (theirs, _) = _cpu(results, "bookshop-8"), _cheapest(results, "bookshop-8", PEERS)
    return ours <= 0.8 and ours < theirs, _half_of_cheapest("bookshop-8", results)[1]


def _own_thread(results: Results) -> tuple[bool, str]:
    ours, theirs = (
        in_handlers(results, _CASE["pool-1"], _TOOL[tool]).middle
        for tool in ("liveflame", "pyroscope-stack")
    )
    return ours <= theirs, f"{brief(ours)}% against {brief(theirs)}%"


def _light_load(results: Results) -> tuple[bool, str]:
    ours = _cpu(results, "light")
    program = spread(100 * run["program"] for run in results.runs("light/liveflame")).middle
    share = 100 * ours / (ours + program)
    return share <= 3, f"{brief(share)}% of it, and {brief(ours)}% of a core"


def _depth(results: Results) -> tuple[bool, str]:
    times = _cpu(results, "deep") / _cpu(results, "pool-1")
    return times <= 2, f"{times:.1f} times"


def _many_threads(results: Results) -> tuple[bool, str]:
    ours, austin = _cpu(results, "pool-201"), _cpu(results, "pool-201", "austin")
    is_met, figure = _half_of_cheapest("pool-201", results)
    return is_met and ours <= austin / 100, f"{figure}, and 1/{austin / ours:.0f} of Austin's"


def _crowds(results: Results) -> tuple[bool, str]:
    threads, tasks = (
        _cpu(results, case) / _cpu(results, "pool-201") for case in ("pool-2001", "tasks-10k")
    )
    return max(
        threads, tasks
    ) <= 2, f"{threads:.1f} times for the threads, {tasks:.1f} for the tasks"


def _slowed(results: Results, work: str, comparison: Comparison) -> float:
    return spread(results.runs("slowdown")[0][work][comparison.title]).middle


def _slowdown(comparison: Comparison, results: Results) -> tuple[bool, str]:
    figures = {title: _slowed(results, work, comparison) for work, title in SERVICES.items()}
    return max(figures.values()) <= 1, ", ".join(f"{k} {v:.1f}%" for k, v in figures.items())


def _slowdown_of_loops(results: Results) -> tuple[bool, str]:
    parts, is_met = [], True
    for work, title in LOOPS.items():
        ours = _slowed(results, work, HEAP)
        theirs = min(_slowed(results, work, peer) for peer in HEAP_PEERS)
        parts.append(f"{title} {ours:.1f}% against {theirs:.1f}%")
        is_met &= ours <= min(2, theirs / 5)
    return is_met, ", ".join(parts)


def _false_stacks(results: Results) -> tuple[bool, str]:
    ours = [tool for tool in TOOLS if isinstance(tool, Liveflame)]
    cases = [case for case in CASES if case.scene == "chains"]
    counts = [count_false(results, case, tool) for case in cases for tool in ours]
    false, samples = map(sum, zip(*counts))
    return not false, f"{false:,.0f} in {samples:,.0f} samples"


def _shares(results: Results) -> tuple[bool, str]:
    run = results.runs("shares")[0]
    cpu, wall = (share_error(run[mode]["weights"], run[mode]["truth"]) for mode in ("cpu", "wall"))
    chance = {
        mode: share_noise(run[mode]["truth"], sum(run[mode]["weights"].values()) / 1e6 * HZ)
        for mode in ("cpu", "wall")
    }
    figure = (
        f"CPU {cpu:.1f} points off and wall {wall:.1f}, over {run['seconds']:.0f} s;"
        f" chance explains up to {chance['cpu']:.1f} and {chance['wall']:.1f}"
    )
    return max(cpu, wall) <= 2, figure


def _stopped(results: Results) -> tuple[bool, str]:
    run = results.runs("stopped")[0]
    return not run["wake_ups"], f"{run['wake_ups']} in {run['seconds']:.0f} s"


def _dashboard(results: Results) -> tuple[bool, str]:
    run = results.runs("dashboard")[0]
    cpu = spread(100 * each for each in run["cpu"])
    sent = spread(each / 1000 for each in run["bytes"])
    figure = f"{with_range(cpu)}% more, and {with_range(sent)} KB/s"
    return cpu.middle <= 0.5 and sent.middle <= 20, figure


def _start(results: Results) -> tuple[bool, str]:
    run, parts, is_met = results.runs("start")[0], [], True
    for way, title in (("serve", "`serve()`"), ("run", "`liveflame run`")):
        middle, low, high = (1000 * each for each in run[way]["seconds"])
        parts.append(
            f"{title} {run[way]['memory']:.1f} MiB and {middle:.0f} ms ({low:.0f} to {high:.0f})"
        )
        is_met &= run[way]["memory"] <= 12 and middle <= 20
    return is_met, ", ".join(parts)


def _hour(results: Results) -> tuple[bool, str]:
    run = results.runs("hour")[0]
    queries = run["queries"].items()
    took, query = max((spread(1000 * each for each in times), name) for name, times in queries)
    figure = f"{with_range(took)} ms for the slowest of {len(queries)} ({query}); "
    lost = f"{run['lost']} samples lost, and {run['samples']:,} taken"
    return took.middle <= 100 and not run["lost"], figure + lost


_TARGETS: tuple[tuple[str, str, Callable[[Results], tuple[bool, str]]], ...] = (
    *(
        (f"Own CPU, {title}", _HALF, partial(_half_of_cheapest, case))
        for case, title in (
            ("pool-1", "one busy thread"),
            ("fastapi", "FastAPI"),
            ("gunicorn", "gunicorn and Flask"),
            ("bookshop-1", "Django with a sync worker"),
        )
    ),
    ("Own CPU, Django with eight threads", "at most 0.8%, and below every peer", _threaded_django),
    ("Own CPU, 201 threads", f"{_HALF}, and 1/100 of Austin's", _many_threads),
    ("Time on the program's own thread", "no more than `pyroscope-stack`'s", _own_thread),
    ("An idle process", "at most 0.02%", partial(_at_most, "idle", 0.02)),
    ("Four workers at ten requests a second", "at most 3% of all CPU", _light_load),
    ("5,000 waking threads", "at most 3%", partial(_at_most, "waking", 3)),
    ("Stacks 150 frames deep", "at most twice the cost at 30", _depth),
    (
        "Own CPU, 2,001 threads or 10,000 parked tasks",
        "at most twice that for 201 threads",
        _crowds,
    ),
    ("Slowdown of a service, in all", "at most 1%", partial(_slowdown, ALL)),
    ("Slowdown of a service by heap sampling", "at most 1%", partial(_slowdown, HEAP)),
    (
        "Slowdown of an allocating loop by heap sampling",
        "at most 2%, and a fifth of the cheapest peer's",
        _slowdown_of_loops,
    ),
    ("Stacks that never existed", "none", _false_stacks),
    ("CPU and wall shares, over two minutes", "within 2 points of the truth", _shares),
    ("Stopped, with no client", "no wake-ups", _stopped),
    ("An open dashboard on a busy service", "at most 0.5% of a core more, and 20 KB/s", _dashboard),
    ("Starting", "at most 12 MiB and 20 ms more", _start),
    ("A query over a full hour", "at most 100 ms, with no sample lost meanwhile", _hour),
)


def judge_targets(results: Results) -> list[Row]:
    rows = []
    for subject, target, judge in _TARGETS:
        try:
            is_met, figure = judge(results)
            rows.append(Row(subject, target, figure, "met" if is_met else "missed"))
        except Absent as reason:
            rows.append(Row(subject, target, f"a run that it needs: {reason}", "unknown"))
    return rows
