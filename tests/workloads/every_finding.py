"""A worker for each kind of finding. It prints their pids by kind, as JSON.

Most faults sleep where real ones would compute, so that all of them together take one core. Run it
with --slow-after=1s and quota.c preloaded, in a folder with a cpu.stat. The last takes about 35 s.
"""

import asyncio
import ctypes
import gc
import json
import os
import re
import signal
import sys
import threading
import time

import liveflame

CORE = {min(os.sched_getaffinity(0))}


def forever(step, threads=1):
    def repeat():
        while True:
            step()

    for _ in range(threads - 1):
        threading.Thread(target=repeat, daemon=True).start()
    repeat()


def keep_gil(seconds):
    ctypes.PyDLL(None).usleep(int(seconds * 1e6))


def loop_blocked():
    async def block():
        await asyncio.sleep(0.5)
        time.sleep(1)

    asyncio.run(block())


def gil_held():
    threading.Thread(target=forever, args=[lambda: time.sleep(0.2)], daemon=True).start()
    time.sleep(0.5)
    keep_gil(3)


def deadlock():
    lock = threading.Lock()
    with lock, lock:
        pass


def stuck():
    os.sched_setaffinity(0, CORE)
    re.match("(a+)+b", "a" * 100)


def cpu_starved():
    os.sched_setaffinity(0, CORE)
    os.nice(3)
    forever(time.monotonic)


def throttled():
    os.mkdir("quota")
    os.link("cpu.stat", "quota/cpu.stat")
    os.chdir("quota")
    while True:
        with open("next", "w") as file:
            file.write(f"nr_periods 1\nthrottled_usec {int(time.monotonic() * 500_000)}\n")
        os.replace("next", "cpu.stat")
        time.sleep(0.1)


def slow_operation():
    with liveflame.operation("hangs"):
        threading.Event().wait()


def turned_slow():
    turns = time.monotonic() + 12

    @liveflame.operation("checkout")
    def query():
        time.sleep(0.01 if time.monotonic() < turns else 0.6)

    forever(query, threads=2)


def task_leak():
    async def forgotten():
        await asyncio.Event().wait()

    async def spawn():
        tasks = []
        while True:
            tasks += [asyncio.ensure_future(forgotten()) for _ in range(5)]
            await asyncio.sleep(0.25)

    asyncio.run(spawn())


def silent_worker():
    time.sleep(0.5)
    os.kill(os.getpid(), signal.SIGSTOP)


def gil_contention():
    def hog():
        keep_gil(0.1)
        time.sleep(0.001)

    forever(hog, threads=4)


def heavy_gc():
    class Garbage:
        def __del__(self):
            time.sleep(0.1)

    def collect():
        cycle = [Garbage()]
        cycle.append(cycle)
        del cycle
        gc.collect(0)

    forever(collect)


def lock_contention():
    lock = threading.Lock()

    def fetch_config():
        with lock:
            time.sleep(0.2)
        time.sleep(0.01)

    forever(fetch_config, threads=4)


def repeated_query():
    import sqlalchemy

    with sqlalchemy.create_engine("sqlite://").connect() as connection, liveflame.operation("list"):
        for book in range(50):
            connection.execute(sqlalchemy.text(f"SELECT {book}"))


def memory_growth():
    kept = []

    def remember():
        kept.append(b"x" * (256 << 10 if len(kept) < 1000 else 0))
        time.sleep(0.125)

    forever(remember)


def worker_died():
    with liveflame.operation("resize"):
        time.sleep(0.9)
        os.kill(os.getpid(), signal.SIGKILL)


FAULTS = (
    *(loop_blocked, gil_held, deadlock, stuck, cpu_starved, slow_operation, turned_slow, task_leak),
    *(silent_worker, gil_contention, heavy_gc, lock_contention, repeated_query, memory_growth),
    *(worker_died, throttled),
)

workers = {}
for fault in FAULTS:
    workers[fault.__name__] = os.fork()
    if not workers[fault.__name__]:
        fault()
        threading.Event().wait()
print(json.dumps(workers), flush=True)
sys.stdin.read()
for worker in workers.values():
    os.kill(worker, signal.SIGKILL)
