"""One run of one workload under one tool."""

from __future__ import annotations

import signal
import time
from functools import partial
from typing import Any, Callable, Dict

import kernel
from cases import Case
from judges import Seen, count_false_stacks
from load import finish_load, start_load, trickle
from rig import HERE, Rig
from sink import Sink
from tools import Liveflame, Tool, await_sampling, end_watcher

Figures = Dict[str, Any]
_WARM_UP = 1  # seconds of load
_ANSWERS = {"fastapi": "run_asgi", "gunicorn": "handle_request"}  # each request passes through
_ANSWERS["bookshop"] = _ANSWERS["light"] = "get_response"
_ANSWERS["idle"] = _ANSWERS["waking"] = "run_idle"


def run_trial(rig: Rig, case: Case, tool: Tool) -> Figures:
    seconds = case.seconds * rig.scale
    with rig.spawner(seconds + case.settle + 40) as spawn, Sink() as sink:
        python, script = rig.program("python", tool.python), HERE / "host.py"
        host = spawn.command(
            python, script, case.scene, case.size, tool.inside, case.mode, sink.url
        )
        url = host.read_json()["url"] if case.is_service else ""
        workers = [host.read_json() for _ in range(case.workers)]
        program = {host.pid: [host.pid]}
        program.update((each["pid"], [each["pid"], *each["helpers"]]) for each in workers)

        watchers = {}
        for pid in (each["pid"] for each in workers):
            output = spawn.directory / f"{pid}.profile"
            if command := tool.command(rig, pid, case.mode, output):
                watchers[output] = spawn.command(*command)
        for watcher in watchers.values():
            await_sampling(watcher)

        def work(seconds: float) -> Figures:
            if case.scene == "light":
                return trickle(url, seconds)
            if case.scene in ("idle", "waking"):
                time.sleep(seconds)
                return {}
            if url:
                return finish_load(start_load(spawn, url, seconds), seconds)
            host.send(seconds)
            said: Figures = host.read_json(seconds + 30)
            return said

        settle = case.settle * tool.settles
        if url:
            work(max(settle, _WARM_UP))
        else:
            time.sleep(max(settle, 0.1))

        outside = [watcher.pid for watcher in watchers.values()]
        figures = _measure(partial(work, seconds), tool, program, outside)
        figures["memory"] = sum(kernel.memory(pid, "Pss") for pid in (*program, *outside))

        seen = tool.read_live(host, case.mode)
        for output, watcher in watchers.items():
            end_watcher(watcher, output)
            seen.merge(tool.read_output(output))
        if url and case.scene != "fastapi":
            host.signal(signal.SIGTERM)
        else:
            host.send()
        assert host.wait() == 0, f"the program ended with {host.wait()}: {host.stderr[-400:]}"
        seen.merge(tool.read_sink(sink, case.mode))
    if tool.profiles:
        figures.update(_judge(case, figures, seen))
        # A peer that cannot keep up has still cost what it has, and the page says what it saw.
        assert figures["samples"] or not isinstance(tool, Liveflame), "it saw nothing of the work"
    return figures


def _measure(
    work: Callable[[], Figures], tool: Tool, program: dict[int, list[int]], outside: list[int]
) -> Figures:
    """`threads` is the share of a core used by all but the program's own threads."""
    ours = {pid: kernel.threads(pid, "liveflame") for pid in program}

    def split(pid: int) -> tuple[float, float]:
        if isinstance(
            tool, Liveflame
        ):  # its threads have names, and the program may have thousands
            return kernel.split_cpu(pid, ours[pid])[::-1]
        return kernel.split_cpu(pid, program[pid])

    def read_clocks() -> tuple[float, float, float]:
        own, others = zip(*map(split, program))
        return time.monotonic(), sum(own), sum(others) + sum(map(kernel.process_cpu, outside))

    before = read_clocks()
    figures = work()
    took, own, others = (now - then for now, then in zip(read_clocks(), before))
    return {**figures, "seconds": took, "program": own / took, "threads": others / took}


def _judge(case: Case, figures: Figures, seen: Seen) -> Figures:
    if case.scene == "chains":
        return dict(zip(("false", "samples"), count_false_stacks(seen)))
    if case.scene in ("bursts", "tasks"):
        seen.drop("connection", "blocker")  # other tasks, which ddtrace shows under their creator
        return {
            "weights": {name: seen.weight("measured", name) for name in figures[case.mode]},
            "samples": sum(seen.samples("measured", name) for name in figures[case.mode]),
        }
    return {"samples": seen.samples(_ANSWERS.get(case.scene, "measured"))}
