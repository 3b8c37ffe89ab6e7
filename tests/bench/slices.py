"""slices.py chains|fastapi SECONDS: one process, with sampling on and off in short turns.

The machine's speed wanders by far more than the effect, but little between two neighbouring
slices. Prints, for each pair, how much longer a unit of work took with sampling on.
"""

from __future__ import annotations

import asyncio
import sys
import time
from typing import Awaitable, Callable

import cue
from inside import HZ

import liveflame

SLICE = 0.08
# After a start, a thread is sampled on every tick for its first 100 ms. A stop gets as long, so
# that whatever follows from having just waited for the call falls on both alike.
SETTLE = 0.11


async def alternate(pace: Callable[[float], Awaitable[float]], seconds: float) -> None:
    """`pace` works for that long, and returns the units done in a second."""
    slowdowns, end, is_on = [], time.monotonic() + seconds, False
    await pace(SETTLE)
    while time.monotonic() < end:
        # Off and on, then on and off: one switch for each pair, and a steady drift cancels.
        speeds = {is_on: await pace(SLICE)}
        is_on = not is_on
        if is_on:
            liveflame.start(hz=HZ)
        else:
            liveflame.stop()
        await pace(SETTLE)
        speeds[is_on] = await pace(SLICE)
        if all(speeds.values()):
            slowdowns.append(speeds[False] / speeds[True] - 1)
    cue.finish(slowdowns=slowdowns)


def run_chains(seconds: float) -> None:
    import chains

    async def pace(seconds: float) -> float:
        began, units = time.perf_counter(), 0
        while time.perf_counter() - began < seconds:
            chains.drive(0.00001)  # one round of it
            units += 1
        return units / (time.perf_counter() - began)

    asyncio.run(alternate(pace, seconds))


def run_fastapi(seconds: float) -> None:
    import services

    async def pace(seconds: float) -> float:
        began, before = time.perf_counter(), services.answered
        await asyncio.sleep(seconds)
        return (services.answered - before) / (time.perf_counter() - began)

    async def once_loaded() -> None:
        while services.answered < 1000:
            await asyncio.sleep(0.01)
        await alternate(pace, seconds)

    services.run_fastapi(once_loaded)


if __name__ == "__main__":
    liveflame.serve(port=0, paused=True)
    {"chains": run_chains, "fastapi": run_fastapi}[sys.argv[1]](float(sys.argv[2]))
