"""The sampler sleeps through polls that would find nothing, and misses nothing by it."""

import json
import statistics
from pathlib import Path

import pytest

from harness import wait_until
from profiles import record, with_burn
from test_weights import on_one_core

pytestmark = pytest.mark.once

# `timed` keeps each function's wall time, for the program to print.
TIMED = """
        import json

        truth = {}

        def timed(function):
            began = time.monotonic()
            function()
            truth[function.__name__] = truth.get(function.__name__, 0) + time.monotonic() - began
"""


def our_sleeps(pid):
    """How often each of liveflame's threads has gone to sleep."""
    sleeps = {}
    for task in Path(f"/proc/{pid}/task").iterdir():
        fields = dict(line.split(":", 1) for line in (task / "status").read_text().splitlines())
        if fields["Name"].strip().startswith("liveflame-"):
            sleeps[task.name] = int(fields["voluntary_ctxt_switches"])
    return sleeps


@pytest.mark.slow
@pytest.mark.parametrize("work", ["burn(1000)", "time.sleep(1000)"])
def test_a_steady_program_needs_few_wake_ups(spawn, work):
    child = spawn.profiled(with_burn(f"print('ready'); {work}"))
    child.expect("ready")
    counts = []

    # A poll in every period would make over 200.
    def had_few_in_two_seconds():
        counts.append(sum(our_sleeps(child.pid).values()))
        return len(counts) > 2 and counts[-1] - counts[-3] < 100

    wait_until(had_few_in_two_seconds, timeout=60, interval=1)


@pytest.mark.slow
def test_stopped_processes_do_not_wake_at_all(spawn):
    child = spawn.profiled("""
        import os

        if not os.fork():
            print(os.getpid())
        input()
    """)
    worker = int(child.readline())
    wait_until(lambda: {row["pid"] for row in child.threads()} == {child.pid, worker})
    child.post("api/v1/stop").ok()
    counts = []

    def were_still_for_three_seconds():
        counts.append((our_sleeps(child.pid), our_sleeps(worker)))
        return len(counts) > 3 and counts[-1] == counts[-4]

    wait_until(were_still_for_three_seconds, interval=1)
    assert all(counts[-1])


@pytest.mark.slow
def test_what_follows_a_steady_stretch_is_seen(spawn):
    program = with_burn(
        TIMED
        + """
        def compute():
            burn(1.2)

        def pause():
            time.sleep(0.3)

        def idle():
            time.sleep(3)

        def burst():
            burn(0.2)

        for function in (compute, pause, idle, burst):
            timed(function)
        print(json.dumps(truth))
        """
    )
    stdout, profile = record(spawn, program)
    assert profile.seconds("cpu", "compute") == pytest.approx(1.2, abs=0.06)
    assert profile.seconds("cpu", "burst") == pytest.approx(0.2, abs=0.06)
    for name, wall in json.loads(stdout).items():
        assert profile.seconds("wall", name) == pytest.approx(wall, abs=0.15, rel=0.3), name


@pytest.mark.slow
def test_rare_calls_have_their_waits_and_none_of_the_time_between_them(spawn):
    program = with_burn(
        TIMED
        + """
        import liveflame, random

        def idle():
            time.sleep(random.uniform(0.1, 0.4))

        def query():
            time.sleep(0.02)

        timed(lambda: time.sleep(4))
        for _ in range(24):
            with liveflame.operation("request"):
                timed(query)
            timed(idle)
        print(json.dumps(truth))
        """
    )
    stdout, profile = record(spawn, program)
    truth = json.loads(stdout)
    assert profile.seconds("wall", "query") == pytest.approx(truth["query"], abs=0.15, rel=0.3)
    assert profile.seconds("wall", "idle") == pytest.approx(truth["idle"], rel=0.1)


@pytest.mark.slow
def test_waits_for_a_cpu_stay_with_the_code_that_waited(spawn):
    spawn.plain("while True: pass", preexec_fn=on_one_core)
    program = with_burn(
        TIMED
        + """
        def steady():
            end = time.monotonic() + 4.7
            while time.monotonic() < end:
                pass

        def restless():
            for _ in range(30):
                burn(0.005)
                time.sleep(0.001)

        timed(steady)
        timed(restless)
        print(json.dumps(truth))
        """
    )
    # Ten polls a second divide the waits, so one run errs by 0.07 s either way, by chance alone.
    runs = [record(spawn, program, preexec_fn=on_one_core) for _ in range(4)]
    for name in ("steady", "restless"):
        wall = statistics.mean(json.loads(stdout)[name] for stdout, _ in runs)
        measured = statistics.mean(profile.seconds("wall", name) for _, profile in runs)
        assert measured == pytest.approx(wall, abs=0.15, rel=0.2), name
