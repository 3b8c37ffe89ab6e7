"""More tasks than there is room to list, and the tasks that a forked child inherits."""

import sys
from pathlib import Path

import pytest

from harness import wait_until
from loops import (
    GREENLET_ENV,
    by_name,
    listing,
    needs_gevent,
    seconds_by_chain,
    seconds_under,
    with_loop,
)

CROWD = """
        async def parked(closed):
            await closed.wait()

        async def busy():
            while True:
                burn(0.001)
                await asyncio.sleep(0.01)

        async def main():
            closed, half = asyncio.Event(), int(sys.argv[2]) // 2
            kept = [asyncio.create_task(parked(closed)) for _ in range(half)]
            kept.append(asyncio.create_task(busy(), name="busy"))
            kept += [asyncio.create_task(parked(closed)) for _ in range(half)]
            await asyncio.sleep(0)
            print("ready")
            await forever()

        run(main())
"""


def test_a_busy_task_is_listed_and_all_are_weighed_when_few_fit(spawn):
    child = spawn.profiled(
        with_loop(CROWD), "asyncio", 30_000, options=["--profiler-memory", "8MiB"]
    )
    child.expect("ready")
    wait_until(lambda: "busy" in by_name(child, name="busy"))
    reply = listing(child, limit=0)
    assert reply["omitted"] > 0
    assert reply["total"] + reply["omitted"] == 30_002
    chains = seconds_by_chain(child.folded(mode="tasks", seconds=0.5))
    assert ("[overflow]",) not in chains
    assert seconds_under(chains, "parked") / seconds_under(chains, "main") == pytest.approx(
        30_000, rel=0.01
    )
    status = child.status()
    assert status["memory_bytes"] <= status["memory_limit_bytes"]


def cost_of_listing(child):
    """The least CPU time that one takes the sampler's thread, in nanoseconds."""
    tasks = Path(f"/proc/{child.pid}/task").iterdir()
    (sampler,) = (task for task in tasks if (task / "comm").read_text() == "liveflame-samp\n")
    readings = []
    for _ in range(4):
        listing(child, limit=0)
        readings.append(int((sampler / "schedstat").read_text().split()[0]))
    return min(after - before for before, after in zip(readings, readings[1:]))


@pytest.mark.slow
@pytest.mark.once
def test_a_crowd_is_read_nearly_as_fast_with_no_room_to_keep_its_code(spawn):
    costs = []
    for memory in ("8MiB", "64MiB"):
        options = ["--profiler-memory", memory]
        child = spawn.profiled(with_loop(CROWD), "asyncio", 50_000, options=options)
        child.expect("ready")
        costs.append(cost_of_listing(child))
    # Tasks with no row are read twice. A copy of the code for each takes twenty times as long.
    assert costs[0] < 8 * costs[1]


@pytest.mark.slow
@pytest.mark.once
def test_two_hundred_thousand_tasks_fit_by_default(spawn):
    child = spawn.profiled(with_loop(CROWD), "asyncio", 200_000)
    child.expect("ready", timeout=100)
    wait_until(lambda: listing(child, limit=0)["total"] == 200_002, interval=0.5)
    status = child.status()
    assert status["tasks_note"] is None
    assert status["memory_bytes"] <= status["memory_limit_bytes"]
    assert "busy" in by_name(child, name="busy")


def tasks_by_process(child, processes):
    """The sorted names of each process's tasks, once that many processes have joined."""
    wait_until(lambda: len({thread["pid"] for thread in child.threads()}) == processes)
    names = {}
    for task in listing(child, limit=1000)["tasks"]:
        names.setdefault(task["pid"], []).append(task["name"])
    return {pid: sorted(each) for pid, each in names.items()}


def test_a_forked_pool_does_not_count_its_parents_tasks_again(spawn):
    child = spawn.profiled(
        with_loop("""
        import multiprocessing, os

        async def own_work():
            asyncio.current_task().set_name("own")
            print(os.getpid())
            await forever()

        async def main():
            kept = [asyncio.create_task(forever(), name="parked") for _ in range(100)]
            await settle()
            fork = multiprocessing.get_context("fork")
            for work in (threading.Event().wait, lambda: asyncio.run(own_work())):
                fork.Process(target=work).start()
            await forever()

        run(main())
        """)
    )
    worker = child.read_json()
    assert tasks_by_process(child, 3) == {
        child.pid: ["Task-1"] + ["parked"] * 100,
        worker: ["own"],
    }
    reply = child.profile(mode="tasks", seconds=1)
    assert {row["pid"] for row in child.get("api/v1/findings").json()["findings"]} <= {child.pid}
    total = sum(row["tasks"] for row in reply["samples"]) / 1e6
    assert total < 102 * 1.5 * (reply["to"] - reply["from"])


def test_inherited_tasks_count_once_the_child_runs_their_loop(spawn):
    child = spawn.profiled(
        with_loop("""
        import os

        loop = new_loop()
        task = loop.create_task(forever(), name="made before the fork")
        if os.fork() == 0:
            print(os.getpid())
            input()
            # From a later 3.14, asyncio itself forgets them in the child.
            print(json.dumps([each.get_name() for each in asyncio.all_tasks(loop)]))
            loop.run_forever()
        os.wait()
        """)
    )
    worker = child.read_json()
    assert list(tasks_by_process(child, 2)) == [child.pid]
    child.send()
    known = child.read_json()
    assert known == ["made before the fork"] or sys.version_info >= (3, 14)
    wait_until(lambda: tasks_by_process(child, 2).get(worker, []) == known)


def test_an_inherited_greenlet_counts_once_the_child_switches_to_it(spawn):
    program = """
        import greenlet, os, threading

        def park(name):
            def run():
                main.switch()
                main.switch()

            main, made = greenlet.getcurrent(), greenlet.greenlet(run)
            made.name = name
            made.switch()
            return made

        def on_another_thread():
            kept = park("of another thread")
            parked.set()
            threading.Event().wait()

        parked = threading.Event()
        threading.Thread(target=on_another_thread, daemon=True).start()
        parked.wait()
        greenlet.getcurrent().name = "main"
        resumed, left = park("resumed"), park("left")
        if os.fork() == 0:
            own = park("own")
            print(os.getpid())
            input()
            resumed.switch()
            input()
        os.wait()
    """
    child = spawn.profiled(program, env={**GREENLET_ENV, "PYTHONWARNINGS": "ignore"})
    worker = child.read_json()
    assert tasks_by_process(child, 2)[worker] == ["main", "own"]
    child.send()
    wait_until(lambda: tasks_by_process(child, 2)[worker] == ["main", "own", "resumed"])


@needs_gevent
def test_inherited_greenlets_count_once_the_child_runs_the_hub(spawn):
    child = spawn.profiled("""
        import gevent, os

        sleeper = gevent.spawn(gevent.sleep, 1000)
        sleeper.name = "sleeper"
        gevent.sleep(0)
        if gevent.fork() == 0:
            print(os.getpid())
            input()
            gevent.sleep(1000)
        os.wait()
    """)
    worker = child.read_json()
    assert "sleeper" not in tasks_by_process(child, 2)[worker]
    child.send()
    wait_until(lambda: "sleeper" in tasks_by_process(child, 2)[worker])


def test_a_greenlet_made_through_the_c_api_is_listed(spawn):
    program = """
        import ctypes, greenlet

        pointer = ctypes.pythonapi.PyCapsule_GetPointer
        pointer.restype = ctypes.POINTER(ctypes.c_void_p)
        api = pointer(ctypes.py_object(greenlet._C_API), b"greenlet._C_API")
        new = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.c_void_p)(api[3])
        made = new(lambda: made.parent.switch(), None)
        made.name = "made in C"
        made.switch()
        print("ready")
        input()
    """
    child = spawn.profiled(program, env=GREENLET_ENV)
    child.expect("ready")
    assert by_name(child)["made in C"]["state"] == "suspended"
