"""The weights are the clocks', whatever the machine is doing."""

import json
import os
import signal
import time

import pytest

from harness import WORKLOADS, request, wait_until
from loops import HAS_GIL
from profiles import Profile, ahead_of_other_processes, record, thread_named, with_burn


def on_one_core():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def share_errors(truth, profile):
    errors = {}
    for mode in ("cpu", "wall"):
        seen = {name: profile.seconds(mode, name) for name in truth[mode]}
        for name, share in truth[mode].items():
            errors[mode, name] = round(abs(seen[name] / sum(seen.values()) - share), 4)
    return errors


# Each tolerance is about four standard errors for the samples that its run takes. The wrong ways to
# sample are off by 0.2 to 0.7.
@pytest.mark.parametrize(
    ("seconds", "tolerance", "preexec_fn"),
    [
        (6, 0.12, on_one_core),
        pytest.param(45, 0.04, ahead_of_other_processes, marks=pytest.mark.slow),
    ],
)
@pytest.mark.once
def test_cpu_goes_to_the_burst_and_wall_time_to_the_wait(spawn, seconds, tolerance, preexec_fn):
    stdout, profile = record(
        spawn, WORKLOADS / "bursts.py", seconds, options=["--hz", "500"], preexec_fn=preexec_fn
    )
    truth = json.loads(stdout)
    errors = share_errors(truth, profile)
    # A starved program has had fewer samples than its seconds promise.
    tolerance = max(tolerance, 2 / (profile.seconds("cpu", "serve") / time.clock_getres(6)) ** 0.5)
    assert max(errors.values()) <= tolerance, (errors, truth)
    assert truth["interrupted"] == 0
    assert profile.seconds("wall", "serve") == pytest.approx(truth["seconds"], rel=0.05)


# The tolerance is the bias that docs/limits.md gives plus four standard errors. Timers and weights
# that follow the exact clock give `late` at least 0.1 too much.
@pytest.mark.once
@pytest.mark.slow
@pytest.mark.parametrize("hz", [1000, 100])
def test_the_end_of_a_burst_of_about_a_tick_is_not_favoured(spawn, hz):
    program = """
        import random, sys, time

        TICK = time.clock_getres(6)

        def work(ticks):
            end = time.monotonic() + ticks * TICK
            while time.monotonic() < end:
                pass

        def early():
            work(0.35)

        def late():
            work(0.35)

        random.seed(1)
        truth = {early: 0, late: 0}
        while sum(truth.values()) < int(sys.argv[1]) * TICK:
            for step in truth:
                began = time.thread_time()
                step()
                truth[step] += time.thread_time() - began
            time.sleep(random.uniform(0.05, 0.65) * TICK)
        print(truth[late] / sum(truth.values()))
    """
    options = ["--hz", str(hz)]
    truth, profile = record(
        spawn, program, 3300, options=options, preexec_fn=ahead_of_other_processes, timeout=100
    )
    early, late = (profile.seconds("cpu", name) for name in ("early", "late"))
    assert late / (early + late) == pytest.approx(float(truth), abs=0.068)


@pytest.mark.once
def test_no_wait_in_c_is_interrupted(spawn):
    program = with_burn("""
        import ctypes, threading

        libc = ctypes.CDLL(None)
        results = []

        def alternate(wait):
            for _ in range(1000):
                burn(0.0002)
                results.append(wait())

        waits = [lambda: libc.usleep(50), lambda: libc.poll(None, 0, 1)]
        threads = [threading.Thread(target=alternate, args=(wait,)) for wait in waits * 2]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        print(len(results), set(results))
    """)
    stdout, profile = record(spawn, program, options=["--hz", "1000"])
    assert stdout == "4000 {0}\n"
    assert profile.seconds("cpu", "burn") > 0.4


def test_each_mode_weighs_its_own_thing(spawn):
    program = with_burn("""
        import ctypes, hashlib, json

        def python():
            burn(0.4)

        def sleep():
            time.sleep(0.4)

        def sleep_with_gil():
            ctypes.PyDLL(None).usleep(400_000)

        def c_without_gil():
            end = time.thread_time() + 0.4
            while time.thread_time() < end:
                hashlib.sha256(data).digest()

        data = bytes(20 << 20)
        burn(0.15)
        truth = {}
        for step in (python, sleep, sleep_with_gil, c_without_gil):
            began = time.thread_time(), time.monotonic()
            step()
            truth[step.__name__] = time.thread_time() - began[0], time.monotonic() - began[1]
        print(json.dumps(truth))
    """)
    stdout, profile = record(spawn, program, options=["--hz", "250"])
    for name, (cpu, wall) in json.loads(stdout).items():
        assert profile.seconds("cpu", name) == pytest.approx(cpu, abs=0.06), name
        assert profile.seconds("wall", name) == pytest.approx(wall, abs=0.04 + 0.25 * wall), name
        holds = HAS_GIL and name in ("python", "sleep_with_gil")
        expected = profile.seconds("wall", name) if holds else 0
        # A step can be kept waiting for a CPU in the moment between two calls that let go of it.
        slack = 0.04 + 0.1 * wall
        assert profile.seconds("gil", name) == pytest.approx(expected, abs=slack), name


@pytest.mark.once
@pytest.mark.slow
def test_a_long_system_call_keeps_its_cpu_time(spawn):
    program = """
        import mmap, time

        def populate():
            began = time.thread_time()
            flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | 0x8000  # MAP_POPULATE
            while time.thread_time() < began + 0.5:
                mmap.mmap(-1, 1 << 30, flags).close()
            print(time.thread_time() - began)

        populate()
    """
    stdout, profile = record(spawn, program)
    assert profile.seconds("cpu", "populate") == pytest.approx(float(stdout), rel=0.15)


def test_parked_threads_weigh_the_window_and_are_seen_to_move(spawn):
    child = spawn.profiled("""
        import threading

        def first(gate):
            gate.acquire()

        def second(gate):
            gate.acquire()

        def live(gate):
            first(gate)
            second(gate)

        gates = [threading.Lock() for _ in range(100)]
        for n, gate in enumerate(gates):
            gate.acquire()
            threading.Thread(target=live, args=(gate,), name=f"idle-{n}", daemon=True).start()
        input("ready\\n")
        gates[37].release()
        input("moved\\n")
    """)
    child.expect("ready")
    wait_until(lambda: {row["state"] for row in child.threads()} == {"lock_wait", "io_wait"})
    parked = Profile.of(child).seconds("wall", "first", "idle-99")
    wait_until(lambda: Profile.of(child).seconds("wall", "first", "idle-99") > parked + 1)
    samples = child.status()["samples"]
    profile = Profile.of(child, seconds=0.5)
    window = profile.document["to"] - profile.document["from"]
    assert profile.seconds("wall", "first") == pytest.approx(100 * window, abs=1e-3)
    assert child.status()["samples"] == samples, "a parked thread was sampled again"

    child.send()
    child.expect("moved")
    wait_until(lambda: Profile.of(child).seconds("wall", "second") > 0.2)
    profile = Profile.of(child, seconds=0.3)
    assert {s.thread for s in profile.samples if "second" in s.functions} == {"idle-37"}
    assert profile.seconds("wall", "first", "idle-37") == 0


@pytest.mark.once
@pytest.mark.slow
def test_a_late_sampler_keeps_the_totals_and_says_so(spawn):
    def on_one_slow_core():
        on_one_core()
        os.nice(10)

    # Our threads inherit the program's niceness, so the hogs starve them too.
    for _ in range(3):
        spawn.plain("while True: pass", preexec_fn=on_one_core)
    program = with_burn("""
        import json, liveflame

        def work():
            burn(0.004)

        def rest():
            time.sleep(0.004)

        def live():
            while time.monotonic() < began[1] + 4:
                work()
                rest()

        liveflame.status()  # loads the extension
        before = time.monotonic()
        liveflame.start(hz=1000)
        began = time.thread_time(), time.monotonic()
        live()
        truth = time.thread_time() - began[0], time.monotonic() - began[1]
        liveflame.stop()
        truth += (time.monotonic() - before,)
        print(json.dumps([*truth, liveflame.status()["lost"], time.process_time()]))
        print(liveflame.export("json", mode="all").decode().replace("\\n", ""))
    """)
    child = spawn.plain(program, preexec_fn=on_one_slow_core)
    cpu, wall, longest, lost, process_cpu = child.read_json(90)
    profile = Profile(child.read_json())
    assert lost["missed_ticks"] > 100
    assert 0.9 * wall <= profile.seconds("wall", thread="MainThread") <= 1.1 * longest
    assert cpu <= profile.seconds("cpu") + 0.005
    assert profile.seconds("cpu") <= process_cpu + 0.05


@pytest.mark.once
def test_a_stopped_process_loses_no_time(spawn):
    child = spawn.profiled("""
        print("ready")
        while True:
            pass
    """)
    child.expect("ready")
    wait_until(lambda: Profile.of(child).seconds("cpu") > 0.3)
    child.post("api/v1/reset").ok()
    child.signal(signal.SIGSTOP)
    with pytest.raises(OSError, match="timed out"):
        request("GET", child.url_of("api/v1/profile", seconds=1), timeout=0.5)
    child.signal(signal.SIGCONT)
    wait_until(lambda: child.status()["lost"]["missed_ticks"] >= 10)
    child.post("api/v1/stop").ok()
    profile = Profile.of(child)
    assert profile.seconds("wall", thread="MainThread") > 0.48
    assert thread_named(child, "MainThread")["state"] == "running"
