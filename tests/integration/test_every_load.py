"""Loads that a sampler easily gets wrong, under the default settings."""

import contextlib
import os
import sys
import textwrap
import time

import pytest

from harness import WORKLOADS, wait_until
from profiles import Profile, with_burn
from test_perf import PERF_EVENT_OPEN, slow
from test_scarcity import PROGRAM, REFUSE
from test_weights import on_one_core

pytestmark = pytest.mark.once

TICK = time.clock_getres(6)
ALONE = [pytest.mark.slow, pytest.mark.alone]
DENY = PROGRAM[: PROGRAM.index("        def use_up")]


def ahead_of_other_tests():
    """Reads stand in for ticks only if the sampler gets a CPU while the program runs."""
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(2))


def share_in_step(spawn, ticks, step_ticks, perf, preexec_fn, seconds):
    """The share of the first of `fixed_rate.py`'s two steps: in the profile, and in truth."""
    program = (
        DENY
        + f"""
        import fixed_rate

        if {perf == "denied"}:
            deny({REFUSE}, {PERF_EVENT_OPEN})
        liveflame.start()
        fixed_rate.main({seconds}, {ticks * TICK}, {step_ticks * TICK})
        print(liveflame.export("json", mode="all").decode().replace("\\n", ""))
    """
    )
    child = spawn.plain(program, env={"PYTHONPATH": WORKLOADS}, preexec_fn=preexec_fn)
    truth, profile = child.read_json(90), Profile(child.read_json())
    sense, act = (profile.seconds("cpu", name) for name in truth)
    assert sense + act > 0.85 * seconds
    return sense / (sense + act), truth["sense"] / seconds


@pytest.mark.parametrize(
    ("ticks", "step_ticks", "perf"),
    [
        pytest.param(1, 0.5, "denied", id="steady work, perf denied"),
        slow(1, 0.5, "allowed", id="steady work"),
        slow(2, 0.5, "allowed", id="bursts of a tick"),
        slow(2, 0.5, "denied", id="bursts of a tick, perf denied"),
        slow(1, 0.2, "denied", id="short bursts, perf denied"),
    ],
)
def test_work_in_step_with_the_tick_has_true_shares(spawn, ticks, step_ticks, perf):
    share, truth = share_in_step(spawn, ticks, step_ticks, perf, ahead_of_other_tests, seconds=8)
    # The ticks alone are off by 0.5, and so by 0.02 until the audit notices. The rest is four
    # standard errors of 800 samples.
    assert share == pytest.approx(truth, abs=0.1)


@pytest.mark.slow
@pytest.mark.alone
@pytest.mark.parametrize("perf", ["allowed", "denied"])
def test_work_in_step_with_the_tick_has_true_shares_on_a_crowded_core(spawn, perf):
    spawn.plain("while True: pass", preexec_fn=on_one_core)
    share, truth = share_in_step(spawn, 2, 0.5, perf, on_one_core, seconds=4)
    # The audit needs a tenth of this time to notice.
    assert share == pytest.approx(truth, abs=0.15)


@pytest.mark.parametrize("ending", ["thread ends", "sampling stops"])
def test_what_a_thread_ran_after_its_last_sample_is_named(spawn, ending):
    program = with_burn(f"""
        import json, threading, liveflame

        done, leave = threading.Event(), threading.Event()

        def work():
            burn(0.35)

        def live():
            work()
            done.set()
            leave.wait()

        liveflame.start(hz=5)
        thread = threading.Thread(target=live, name="worker")
        thread.start()
        done.wait()
        liveflame.export("json")  # the last sample is now in an earlier batch
        if {ending == "sampling stops"}:
            liveflame.stop()
        leave.set()
        thread.join()
        liveflame.stop()
        print(liveflame.export("json", mode="all").decode().replace("\\n", ""))
    """)
    profile = Profile(spawn.plain(program).read_json())
    assert profile.seconds("cpu", "work") == pytest.approx(0.35, abs=0.02)


WAKING = """
    import random, sys, threading, time

    threading.stack_size(256 << 10)
    # Thousands of threads that want the GIL at once starve the whole process, on a busy machine.
    # So they set off one at a time, and a large crowd wakes half as often.
    go = threading.Lock()
    go.acquire()
    scale = 2 if int(sys.argv[1]) > 1000 else 1

    def brief():
        time.sleep(scale * random.uniform(0.1, 0.4))

    def long():
        time.sleep(scale * random.uniform(0.5, 1))

    def wake_now_and_then():
        with go:
            pass
        time.sleep(scale * random.random())
        while True:
            brief()
            long()

    for _ in range(int(sys.argv[1])):
        threading.Thread(target=wake_now_and_then, daemon=True).start()
    go.release()
    print("ready")
    input()
"""


@pytest.mark.parametrize("threads", [500, pytest.param(5000, marks=ALONE)])
def test_every_window_has_all_of_the_time_of_threads_that_keep_waking(spawn, threads):
    child = spawn.profiled(WAKING, threads)
    child.expect("ready")
    wait_until(lambda: len(child.threads()) == threads + 1)
    for _ in range(2):
        profile = Profile.of(child, seconds=2)
        window = profile.document["to"] - profile.document["from"]
        assert profile.seconds("wall") == pytest.approx((threads + 1) * window, rel=0.05)
    brief, long = (profile.seconds("wall", name) for name in ("brief", "long"))
    assert brief / (brief + long) == pytest.approx(0.25, abs=0.1)


THREE_WAITS = """
    import json, threading, time

    def short():
        time.sleep(0.25)

    def long():
        time.sleep(0.75)

    def middle():
        time.sleep(0.5)

    def wait_in_turn():
        for wait in (short, long, middle) * 3:
            began = time.monotonic()
            wait()
            truth[wait.__name__] += time.monotonic() - began

    truth = dict.fromkeys(("short", "long", "middle"), 0)
    thread = threading.Thread(target=wait_in_turn)
    thread.start()
    thread.join()
    print(json.dumps(truth))
"""


@pytest.mark.slow
@pytest.mark.alone
def test_waits_are_told_apart_under_gvisor(spawn):
    """A poll can take 5 ms there. The default rate's budget then allows only four a second."""
    sandbox = ["runsc", "--network=none", "--ignore-cgroups", "--root", spawn.directory / "runsc"]
    sandbox += [] if os.geteuid() == 0 else ["--rootless"]
    program = "import liveflame\nliveflame.start(hz=1000)\n" + textwrap.dedent(THREE_WAITS)
    program += "print(liveflame.export('json', mode='all').decode().replace('\\n', ''))"
    child = spawn.command(*sandbox, "do", sys.executable, "-c", program)
    truth, profile = child.read_json(60), Profile(child.read_json())
    for name, seconds in truth.items():
        assert profile.seconds("wall", name) == pytest.approx(seconds, abs=0.15), name
