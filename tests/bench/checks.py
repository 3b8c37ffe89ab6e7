"""The measurements that are no trial of one tool on one workload."""

from __future__ import annotations

import json
import random
import time
from typing import Callable

import kernel
from judges import interval
from rig import HERE, Rig
from slowdown import slowdown
from tools import Liveflame
from trial import Figures

from harness import WORKLOADS

_LIVEFLAME = Liveflame("liveflame")
_FIRST_LINE = "import time; print(time.monotonic(), flush=True); input()"


def shares(rig: Rig) -> Figures:
    """One profile of `bursts.py`, in both modes."""
    seconds = 120 * rig.scale
    with rig.spawner(seconds + 40) as spawn:
        host = spawn.command(
            rig.program("python"), HERE / "host.py", "bursts", 1, "liveflame", "", ""
        )
        host.read_json()
        host.send(seconds)
        truth = host.read_json(seconds + 30)
        figures: Figures = {"seconds": seconds}
        for mode in ("cpu", "wall"):
            seen = _LIVEFLAME.read_live(host, mode)
            weights = {name: seen.weight("measured", name) for name in truth[mode]}
            figures[mode] = {"truth": truth[mode], "weights": weights}
    return figures


def stopped(rig: Rig) -> Figures:
    seconds = 10 * rig.scale
    with rig.spawner(seconds + 40) as spawn:
        run = [rig.program("liveflame"), "run", "--port", 0]
        host = spawn.command(*run, WORKLOADS / "tasks.py", seconds + 30, 100)
        host.profile(seconds=0.5)
        host.post("api/v1/stop").ok()
        time.sleep(1)
        ours = kernel.threads(host.pid, "liveflame")
        assert ours, "none of its threads was found"
        before = kernel.switches(host.pid, ours)
        time.sleep(seconds)
        return {"seconds": seconds, "wake_ups": kernel.switches(host.pid, ours) - before}


def dashboard(rig: Rig) -> Figures:
    """The demo, with its page open and shut in turns."""
    seconds = 4 * rig.scale
    with rig.spawner(7 * seconds + 90) as spawn:
        demo = spawn.command(rig.program("liveflame"), "demo", "--port", 0)
        visitor = spawn.command("node", HERE / "visitor.js", demo.url)
        visitor.readline(60)

        def tell(order: str) -> int:
            visitor.send(order)
            return int(visitor.readline(60))

        def watch() -> tuple[float, float]:
            time.sleep(1)  # for the page's first requests, or its last
            ours = kernel.threads(demo.pid, "liveflame")
            began, cpu, sent = time.monotonic(), kernel.threads_cpu(demo.pid, ours), tell("count")
            time.sleep(seconds)
            cpu, sent = kernel.threads_cpu(demo.pid, ours) - cpu, tell("count") - sent
            return cpu / (time.monotonic() - began), sent / (time.monotonic() - began)

        shut, opened = [watch()], []
        for _ in range(3):
            tell("open")
            opened.append(watch())
            tell("shut")
            shut.append(watch())
        visitor.send("leave")
        visitor.wait()
    more = [each[0] - (shut[n][0] + shut[n + 1][0]) / 2 for n, each in enumerate(opened)]
    return {"cpu": more, "bytes": [each[1] for each in opened]}


def start(rig: Rig) -> Figures:
    """The time to the program's first line, and its memory once it has been sampled."""
    python = rig.program("python")
    with rig.spawner(30 * rig.scale + 30) as spawn:
        plain = spawn.script(_FIRST_LINE)
        serving = spawn.script(f"import liveflame; liveflame.serve(port=0); {_FIRST_LINE}")
        ways = {
            "plain": [python, plain],
            "serve": [python, serving],
            "run": [rig.program("liveflame"), "run", "--port", 0, plain],
        }
        times: dict[str, list[float]] = {way: [] for way in ways}
        sizes = {}
        for _ in range(max(round(25 * rig.scale), 3)):
            for way in random.sample(list(ways), len(ways)):
                began = time.monotonic()
                child = spawn.command(*ways[way])
                times[way].append(float(child.readline()) - began)
                if way not in sizes:
                    time.sleep(0.6)
                    sizes[way] = kernel.memory(child.pid, "Rss")
                child.send()
                child.finish()
    return {
        way: {
            "seconds": interval([a - b for a, b in zip(times[way], times["plain"])]),
            "memory": sizes[way] - sizes["plain"],
        }
        for way in ("serve", "run")
    }


def hour(rig: Rig) -> Figures:
    with rig.spawner(120) as spawn:
        script, harness = HERE / "hour.py", {"PYTHONPATH": HERE.parent / "integration"}
        said = spawn.command(rig.program("python"), script, env=harness).finish(120)
    figures: Figures = json.loads(said.splitlines()[-1])
    assert figures["samples"], "no sample was taken meanwhile"
    return figures


def timings(rig: Rig) -> Figures:
    with rig.spawner(200) as spawn:
        said = spawn.command(rig.program("python"), HERE / "timings.py").finish(200)
    figures: Figures = json.loads(said.splitlines()[-1])
    return figures


HEADLINE_CHECKS = ("start", "hour", "timings")
CHECKS: dict[str, Callable[[Rig], Figures]] = {
    check.__name__: check for check in (start, hour, timings, slowdown, dashboard, stopped, shares)
}
