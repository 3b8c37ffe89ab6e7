"""heap.py FOLDER [WORK...]: what heap sampling costs, beside other heap profilers.

Each tool has a process of its own, and so has its baseline: the same tool with heap profiling off.
All of them take turns at the same short piece of work, so a machine's drift falls on all alike. A
figure is the median ratio of the processes' CPU time, the tools' own threads included.
"""

from __future__ import annotations

import argparse
import random
import statistics
from pathlib import Path

from rig import HERE, Rig, clear_environment, seclude
from sink import Sink

from harness import Child, Spawner

LOOPS = ("json", "objects", "ast", "template")
SERVICES = ("fastapi", "flask", "bookshop")
# Each with its baseline.
TOOLS = {
    "liveflame": "liveflame-off",
    "liveflame-off": "none",
    "ddtrace": "ddtrace-off",
    "pyroscope": "pyroscope-off",
    "memray": "none",
    "memray-python": "none",
}
PEERS = [name for name in TOOLS if not name.startswith("liveflame")]
# Where a process's memory happens to lie changes its speed by a percent or more.
TURNS_PER_PROCESS = 10


def seconds_of(host: Child) -> float:
    host.send()
    return float(host.readline(120))


def take_turns(
    spawn: Spawner, python: Path, work: str, names: set[str], sink: str
) -> list[dict[str, float]]:
    hosts = {name: spawn.command(python, HERE / "heap_host.py", work, name, sink) for name in names}
    for host in hosts.values():
        host.expect("ready", 120)
    return [
        {name: seconds_of(hosts[name]) for name in random.sample(sorted(names), len(names))}
        for _ in range(TURNS_PER_PROCESS)
    ]


def measure(rig: Rig, work: str, tools: list[str], rounds: int) -> dict[str, list[float]]:
    """Each tool's slowdown in percent, in every turn."""
    names = {*tools, *(TOOLS[tool] for tool in tools)}
    turns = []
    for _ in range(rounds):
        with Sink() as sink, rig.spawner(600) as spawn:
            turns += take_turns(spawn, rig.program("python"), work, names, sink.url)
    return {tool: [100 * (t[tool] / t[TOOLS[tool]] - 1) for t in turns] for tool in tools}


def verdict(work: str, medians: dict[str, float]) -> str:
    peers = [medians[name] / 5 for name in PEERS if name in medians]
    target = min([2, *peers]) if work in LOOPS else 1
    return f"{target:.1f}%: {'met' if medians['liveflame'] <= target else 'missed'}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="what `make bench-install` has filled")
    parser.add_argument("--only", nargs="+", choices=LOOPS + SERVICES, default=LOOPS + SERVICES)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--rounds", type=int, default=3, help="sets of fresh processes (3)")
    options = parser.parse_args()
    seclude()
    clear_environment()
    rig = Rig(options.folder.resolve(), 1)
    tools = ["liveflame", "liveflame-off", *options.peers]
    print(f"| Slowdown (middle half) | {' | '.join(tools)} | Target |")
    print("|---" * (len(tools) + 2) + "|")
    for work in options.only:
        slowdowns = measure(rig, work, tools if work in LOOPS else tools[:2], options.rounds)
        quartiles = {tool: statistics.quantiles(each) for tool, each in slowdowns.items()}
        cells = [
            "{1:.1f}% ({0:.1f} to {2:.1f})".format(*quartiles[tool]) if tool in quartiles else ""
            for tool in tools
        ]
        medians = {tool: each[1] for tool, each in quartiles.items()}
        print(f"| {work} | {' | '.join(cells)} | {verdict(work, medians)} |", flush=True)


if __name__ == "__main__":
    main()
