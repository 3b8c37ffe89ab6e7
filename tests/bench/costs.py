"""costs.py [ROUNDS]: how much the profiler slows a program, as ratios from one run.

Each kind of work is timed with sampling off, on, and on with native frames, in turns, so that a
machine's drift falls on all alike. A row gives the median of the rounds, and their middle half.
"""

import asyncio
import random
import statistics
import sys
import time
import zlib

import greenlet

import liveflame

SETTINGS = {"off": None, "on": False, "native": True}
# For its first 100 ms a thread is sampled on every tick.
WARM_UP, TIMED = 0.12, 0.25
TEXT = repr(list(range(3000))).encode()


def compute():
    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    fibonacci(19)
    zlib.compress(TEXT)
    return 1


def switch_tasks():
    async def polite():
        for _ in range(100):
            await asyncio.sleep(0)

    async def crowd():
        await asyncio.gather(*(polite() for _ in range(20)))

    LOOP.run_until_complete(crowd())
    return 2000


def switch_greenlets():
    for _ in range(1000):
        OTHER.switch()
    return 2000


def make_greenlets():
    for _ in range(1000):
        greenlet.greenlet(int)
    return 1000


def seconds_each(work, seconds):
    began, count = time.perf_counter(), 0
    while time.perf_counter() - began < seconds:
        count += work()
    return (time.perf_counter() - began) / count


def measure(work, rounds):
    times = {name: [] for name in SETTINGS}
    for _ in range(rounds):
        for name in random.sample(list(SETTINGS), len(SETTINGS)):
            liveflame.stop()
            if name != "off":
                liveflame.start(native=SETTINGS[name])
            seconds_each(work, WARM_UP)
            times[name].append(seconds_each(work, TIMED))
    liveflame.stop()
    row = f"{work.__name__:17} off {statistics.median(times['off']) * 1e9:10.0f} ns"
    for name in ("on", "native"):
        ratios = [each / off for each, off in zip(times[name], times["off"])]
        low, middle, high = statistics.quantiles(ratios)
        row += f"   {name} x{middle:.3f} ({low:.3f} to {high:.3f})"
    print(row, flush=True)


def answer():
    while True:
        greenlet.getcurrent().parent.switch()


def best_of_greenlets():
    works = (switch_greenlets, make_greenlets)
    return [min(seconds_each(work, 0.05) for _ in range(20)) * 1e9 for work in works]


if __name__ == "__main__":
    LOOP, OTHER = asyncio.new_event_loop(), greenlet.greenlet(answer)
    # The hooks cannot be taken out again, so these are timed before them and after.
    alone = best_of_greenlets()
    liveflame.status()
    for name, before, after in zip(("a switch", "making one"), alone, best_of_greenlets()):
        print(f"greenlet, {name}: {before:.0f} ns alone, {after:.0f} ns hooked", flush=True)
    for each in (compute, switch_tasks, switch_greenlets):
        measure(each, int(sys.argv[1]) if sys.argv[1:] else 40)
