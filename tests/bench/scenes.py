"""The programs of `tests/workloads/`, cut into a warm-up and a measured part.

Only what runs under a function named `measured` is held against the truth that a scene reports.
"""

from __future__ import annotations

import asyncio
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable

import bursts
import chains
import cue
import pool
import tasks
from signals import HandlerClock


def perform(work: Callable[[float], dict[str, Any]], helpers: list[int] | None = None) -> None:
    cue.ready(helpers or [])
    while not cue.has_come():
        work(0.02)
    cue.finish(**measured(work, cue.seconds()))


def measured(work: Callable[[float], dict[str, Any]], seconds: float) -> dict[str, Any]:
    return work(seconds)


def run_chains(depth: int) -> None:
    """`chains.py` has a depth of four. Further links are made here in the same image."""
    for letter in "ab":
        for link in range(4, depth + 1):
            body = f"{letter}{link + 1}(x)" if link < depth else "x + 1"
            source = f"def {letter}{link}(x):\n    return {body}\n"
            exec(compile(source, "links.py", "exec"), vars(chains))
    perform(lambda seconds: chains.drive(seconds) or {})


def run_bursts(threads: int) -> None:
    def serve(seconds: float) -> dict[str, Any]:
        truth = bursts.serve(seconds)
        return {"cpu": truth["cpu"], "wall": truth["wall"], "interrupted": truth["interrupted"]}

    if threads == 1:
        perform(serve)
        return

    def serve_weighed(seconds: float) -> dict[str, Any]:
        began = time.thread_time()
        truth = serve(seconds)
        used = time.thread_time() - began
        return {**truth, "cpu": {name: share * used for name, share in truth["cpu"].items()}}

    with ThreadPoolExecutor(threads) as crew:
        together = threading.Barrier(threads)

        def enlist(_: int) -> int:
            together.wait()
            return threading.get_native_id()

        cue.ready(crew.map(enlist, range(threads)))
        while not cue.has_come():
            list(crew.map(serve, [0.05] * threads))
        truths = list(crew.map(measured, [serve_weighed] * threads, [cue.seconds()] * threads))
        cue.finish(
            cpu=sum((Counter(each["cpu"]) for each in truths), Counter[str]()),
            wall=sum((Counter(each["wall"]) for each in truths), Counter[str]()),
            interrupted=sum(each["interrupted"] for each in truths),
        )


def run_pool(threads: int, depth: int = pool.DEPTH) -> None:
    def compute() -> None:
        for _ in range(10):
            sum(i * i for i in range(2000))

    def work(seconds: float) -> dict[str, Any]:
        clock, rounds = HandlerClock(), 0
        began, cpu_before = time.monotonic(), time.thread_time()
        while time.monotonic() - began < seconds:
            clock.run(compute)
            rounds += 1
        took, used = time.monotonic() - began, time.thread_time() - cpu_before
        return {
            "speed": rounds / took,
            "signals": clock.signals() / took,
            "handlers": clock.seconds() / took,
            "held_up": 1 - (used - clock.seconds()) / took,
        }

    never = threading.Event()
    for _ in range(threads - 1):
        threading.Thread(target=pool.descend, args=(pool.DEPTH, never.wait), daemon=True).start()
    perform(lambda seconds: pool.descend(depth, work, seconds))


def run_deep(depth: int) -> None:
    run_pool(1, depth)


def run_idle(_: int) -> None:
    """It is not told when the measuring begins, since that would wake it."""
    cue.ready()
    input()
    cue.end()


def run_waking(threads: int) -> None:
    """Each thread wakes every one to three seconds."""
    go = threading.Event()

    def wake_now_and_then() -> None:
        go.wait()
        while True:
            time.sleep(random.uniform(1, 3))

    threading.stack_size(256 << 10)
    for _ in range(threads):
        threading.Thread(target=wake_now_and_then, daemon=True).start()
    go.set()
    run_idle(1)


def run_tasks(parked: int) -> None:
    async def measured(seconds: float) -> dict[str, float]:
        spent, end = {"query": 0.0, "cache": 0.0}, time.monotonic() + seconds
        while time.monotonic() < end:
            for step in (tasks.query, tasks.cache):
                began = time.monotonic()
                await step()
                spent[step.__name__] += time.monotonic() - began
        return spent

    async def main() -> None:
        closed = asyncio.Event()
        crowd = [asyncio.create_task(tasks.connection(closed)) for _ in range(parked)]
        crowd.append(asyncio.create_task(tasks.blocker()))
        await asyncio.sleep(0)
        cue.ready()
        while not cue.has_come():
            await tasks.query()
            await tasks.cache()
        cue.finish(tasks=await measured(cue.seconds()))

    asyncio.run(main())
