"""Blocked loops: every long step is found, with its length and its stack, and nothing else is."""

import pytest

from harness import WORKLOADS, wait_until
from loops import findings, needs_gevent, on_both_loops, with_loop
from profiles import functions_of

# Each stall says how long it was. They are far above the threshold, so that a sampler that a busy
# machine holds up for a while still sees enough of them.
STALLS = """
        def timed(stall):
            began = time.time()
            stall()
            stalls.append([stall.__name__, began, time.time() - began])

        def waiting():
            real_sleep(0.4)

        def computing():
            real_sleep(0.02)
            burn(0.4)

        def in_callback():
            real_sleep(0.4)

        stalls, real_sleep = [], time.sleep
"""


def assert_found(child, stalls):
    wait_until(lambda: not any(finding["ongoing"] for finding in findings(child)))
    long_ones = [finding for finding in reversed(findings(child)) if finding["seconds"] > 0.2]
    # On a starved machine, what the program computes between the stalls can be a long step too.
    long_ones = [
        f for f in long_ones if "timed" in functions_of(f) or "computing" not in f["summary"]
    ]
    assert len(long_ones) == len(stalls), long_ones
    for finding, (name, began, seconds) in zip(long_ones, stalls):
        assert (finding["kind"], finding["thread"]) == ("loop_blocked", child.pid)
        assert name in functions_of(finding)
        assert ("computing" in finding["summary"]) == (name == "computing")
        assert began - 0.1 < finding["start"] < began + seconds / 2
        assert finding["seconds"] < seconds + 0.1


@on_both_loops
def test_steps_that_wait_or_compute_are_found(spawn, loop):
    program = with_loop(
        STALLS
        + """
        async def main():
            for stall in (waiting, waiting, computing):
                timed(stall)
                await asyncio.sleep(0)
            loop.call_soon(timed, in_callback)
            await asyncio.sleep(0.01)
            await asyncio.sleep(0.01)
            print(json.dumps(stalls))
            await forever()

        run(main())
        """
    )
    child = spawn.profiled(program, loop)
    assert_found(child, child.read_json())


@needs_gevent
def test_a_greenlet_that_keeps_the_hub_waiting_is_found(spawn):
    program = with_loop(
        STALLS
        + """
        import gevent

        def handler():
            for stall in (waiting, computing):
                gevent.sleep(0.05)
                timed(stall)

        gevent.spawn(handler).join()
        gevent.get_hub().loop.run_callback(timed, in_callback)
        gevent.sleep(0.01)
        gevent.get_hub().threadpool.apply(real_sleep, (0.4,))
        gevent.sleep(0.4)
        print(json.dumps(stalls))
        gevent.sleep(1000)
        """
    )
    child = spawn.profiled(program)
    assert_found(child, child.read_json())


@on_both_loops
def test_a_busy_or_idle_loop_and_plain_threads_are_not_blocked(spawn, loop):
    program = with_loop("""
        import contextvars

        async def by_hand():
            time.sleep(0.5)

        def no_loop():
            try:
                by_hand().send(None)
            except StopIteration:
                time.sleep(0.5)

        async def main():
            thread = loop.run_in_executor(None, contextvars.copy_context().run, no_loop)
            await asyncio.sleep(0.5)
            end = time.monotonic() + 0.6
            while time.monotonic() < end:
                burn(0.002)
                await asyncio.sleep(0)
            await thread

        contextvars.copy_context().run(run, main())
        time.sleep(0.5)
        print("done")
        input()
    """)
    child = spawn.profiled(program, loop, options=["--blocked-after", "400ms"])
    child.expect("done")
    assert child.status()["blocked_after"] == 0.4
    assert findings(child) == []


def test_a_step_that_never_ends_is_named_while_it_keeps_the_gil(spawn):
    program = with_loop("""
        import re

        async def handler():
            re.search(r"(a+)+$", "a" * 100 + "b")

        async def main():
            kept = asyncio.create_task(forever(), name="victim")
            await asyncio.create_task(handler(), name="guilty")

        run(main())
    """)
    child = spawn.profiled(program)

    def stalls():
        blocked = (finding for finding in findings(child) if finding["kind"] == "loop_blocked")
        return [each for each in blocked if functions_of(each)[-2:] == ["handler", "search"]]

    (first,) = wait_until(stalls)
    (later,) = wait_until(lambda: [f for f in stalls() if f["seconds"] > first["seconds"] + 0.2])
    assert (later["id"], later["ongoing"]) == (first["id"], True)
    tasks = child.get("api/v1/tasks").ok().json()["tasks"]
    assert {task["name"]: (task["state"], functions_of(task)) for task in tasks} == {
        "Task-1": ("suspended", ["main"]),
        "victim": ("suspended", ["forever"]),
        "guilty": ("running", ["handler", "search"]),
    }
    child.post("api/v1/stop").ok()
    assert [f["ongoing"] for f in stalls()] == [False]


@pytest.mark.once
def test_a_new_thread_that_gets_no_cpu_is_no_fault_of_the_step_that_starts_it(spawn):
    child = spawn.profiled("""
        import asyncio, sys, threading, time

        class Starved(threading.Thread):
            def _bootstrap(self):
                time.sleep(0.5)
                super()._bootstrap()

        def blocks():
            time.sleep(0.5)

        async def main():
            Starved().start()
            await asyncio.sleep(0)
            blocks()

        asyncio.run(main())
        sys.stdin.readline()
    """)

    def summaries_once_it_blocks():
        summaries = [each["summary"] for each in findings(child)]
        return any("blocks" in each for each in summaries) and summaries

    assert len(wait_until(summaries_once_it_blocks)) == 1


@pytest.mark.once
def test_a_short_step_is_not_stretched_by_a_low_rate(spawn):
    program = with_loop("""
        async def main():
            for _ in range(150):
                time.sleep(0.01)
                await asyncio.sleep(0)
            print("done")
            await forever()

        run(main())
    """)
    child = spawn.profiled(program, options=["--hz", "2", "--blocked-after", "200ms"])
    child.expect("done")
    assert findings(child) == []


@pytest.mark.slow
def test_every_stall_among_ten_thousand_tasks_is_found(spawn):
    source = (WORKLOADS / "tasks.py").read_text()
    stall = "        blocking_call()\n"
    assert stall in source
    child = spawn.profiled(source.replace(stall, stall + "        print(time.time())\n"), 1000)
    ends = [float(child.readline()) for _ in range(5)]
    found = [f for f in reversed(findings(child)) if functions_of(f)[-1] == "blocking_call"]
    assert [f["start"] + f["seconds"] for f in found[:5]] == pytest.approx(ends, abs=0.2)
