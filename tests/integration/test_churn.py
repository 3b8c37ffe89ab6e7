"""Threads and subinterpreters come and go, and all CPU time is accounted for."""

import json
import sys

import pytest

from harness import wait_until
from profiles import (
    Profile,
    ahead_of_other_processes,
    functions_of,
    record,
    thread_named,
    with_burn,
)

RESOURCES = """
        def resources():
            liveflame.status()  # brings the sampler up to date
            with open("/proc/self/statm") as statm, open("/proc/self/timers") as timers:
                megabytes = int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20
                return megabytes, len(os.listdir("/proc/self/fd")), timers.read().count("ID:")
"""


@pytest.mark.parametrize("count", [5000, pytest.param(20_000, marks=pytest.mark.slow)])
@pytest.mark.heavy
def test_thousands_of_threads(spawn, count):
    program = with_burn(
        RESOURCES
        + """
        import json, os, sys, threading, liveflame

        def red():
            burn(seconds)

        def blue():
            burn(seconds)

        def churn(count):
            for _ in range(count // 10):
                threads = [threading.Thread(target=f, name=f.__name__) for f in (red, blue) * 5]
                for thread in threads:
                    thread.start()
                for thread in threads:
                    thread.join()
            while len(os.listdir("/proc/self/task")) > 3:
                os.sched_yield()
            print(json.dumps(resources()))

        count, seconds = int(sys.argv[1]), 1e-5
        churn(count // 5)
        churn(count - count // 5)
        seconds = 0.011  # longer than any tick, and too recent to have been merged into [other]
        churn(60)
        input()
        """
    )
    child = spawn.profiled(program, count, options=["--hz", "1000", "--profiler-memory", "8MiB"])
    before, after = child.read_json(100), child.read_json(100)
    child.read_json(100)
    assert after[0] <= before[0] + 3
    assert after[1:] == before[1:]
    assert [row["name"] for row in child.threads()] == ["MainThread"]
    named = [
        (sample.thread, colour)
        for sample in Profile.of(child).samples
        for colour in {"red", "blue"} & set(sample.functions)
        if sample.thread in ("red", "blue")
    ]
    assert len(named) > 10, child.status()["lost"]
    assert {pair for pair in named if pair[0] != pair[1]} == set()
    child.send()
    child.finish()


SUBINTERPRETERS = """
        import json, os, threading, liveflame

        try:
            import _interpreters as interpreters
        except ImportError:
            import _xxsubinterpreters as interpreters

        SOURCE = '''if True:
            import time

            def {0}():
                end = time.thread_time() + {1}
                while time.thread_time() < end:
                    pass
                time.sleep({2})

            {0}()
        '''

        def run(interpreter, name, busy, asleep=0):
            failure = interpreters.run_string(interpreter, SOURCE.format(name, busy, asleep))
            assert failure is None, failure
"""


def test_subinterpreters_come_and_go_and_are_profiled(spawn):
    # 3.13t yields thousands of times to make an interpreter. On a busy core, ticks then miss it,
    # and the next sample weighs that time too. So `settle` takes that sample.
    program = (
        SUBINTERPRETERS
        + RESOURCES
        + """
        def churn(count):
            for _ in range(count):
                interpreter = interpreters.create()
                run(interpreter, "settle", 0.01)
                run(interpreter, "inside", 0.03)
                interpreters.destroy(interpreter)
            print(json.dumps(resources()[1:]))

        churn(5)
        churn(25)
        """
    )
    stdout, profile = record(spawn, program, options=["--hz", "1000"])
    before, after = stdout.splitlines()
    assert before == after
    assert profile.seconds("cpu", "inside", "MainThread") == pytest.approx(0.9, rel=0.2)


def test_a_thread_parked_in_a_subinterpreter_is_seen_there(spawn):
    child = spawn.profiled(SUBINTERPRETERS + '        run(interpreters.create(), "inside", 0, 100)')
    wait_until(lambda: functions_of(thread_named(child, "MainThread"))[-1:] == ["inside"])
    wait_until(lambda: Profile.of(child).seconds("wall", "inside") > 0.1)


def test_a_subinterpreter_is_charged_to_the_thread_that_runs_it(spawn):
    program = (
        SUBINTERPRETERS
        + """
        interpreter = interpreters.create()
        runner = threading.Thread(target=run, args=(interpreter, "inside", 0.4, 0.3), name="runner")
        runner.start()
        runner.join()
        interpreters.destroy(interpreter)
        """
    )
    _, profile = record(spawn, program)
    assert profile.seconds("wall", "inside", "MainThread") == 0
    # Before 3.10 nothing tells who has borrowed the interpreter, so the call into it is shown.
    function = "inside" if sys.version_info >= (3, 10) else "run"
    assert profile.seconds("cpu", function, "runner") == pytest.approx(0.4, abs=0.06)


MEASURED = """
        import json, threading, liveflame

        def measure(action):
            liveflame.status()  # loads the extension
            before = time.process_time()
            liveflame.start()
            began = time.process_time()
            result = action()
            used = time.process_time() - began
            liveflame.stop()
            # Other threads run on while it starts and stops, however long that takes.
            print(json.dumps([used, time.process_time() - before, result]))
            print(liveflame.export("json", mode="all").decode().replace("\\n", ""))
"""


def test_a_thread_for_each_request(spawn):
    child = spawn.plain(
        with_burn(
            MEASURED
            + """
        def request():
            began = time.thread_time()
            burn(0.002)
            work.append(time.thread_time() - began)

        def serve():
            for _ in range(1000):
                thread = threading.Thread(target=request)
                thread.start()
                thread.join()
            return sum(work)

        work = []
        measure(serve)
        """
        ),
        preexec_fn=ahead_of_other_processes,
    )
    used, _, work = child.read_json(100)
    profile = Profile(child.read_json())
    assert profile.seconds("cpu") == pytest.approx(used, rel=0.1)
    assert 0.7 * work <= profile.seconds("cpu", "request") <= 1.2 * work
    child.finish()


def test_native_and_frameless_threads_spoil_nothing(spawn):
    child = spawn.plain(
        with_burn(
            MEASURED
            + """
        import _thread, ctypes, hashlib

        def python():
            burn(0.4)

        def mixed():
            # One thread with no Python state, and one with a state but no frame.
            libc, lock, native = ctypes.CDLL(None), ctypes.c_int(), ctypes.c_ulong()
            libc.pthread_spin_init(ctypes.byref(lock), 0)
            libc.pthread_spin_lock(ctypes.byref(lock))
            spin = libc.pthread_spin_lock
            libc.pthread_create(ctypes.byref(native), None, spin, ctypes.byref(lock))
            _thread.start_new_thread(hashlib.pbkdf2_hmac, ("sha256", b"", b"", 10**9))
            python()
            libc.pthread_spin_unlock(ctypes.byref(lock))
            libc.pthread_join(native, None)

        measure(mixed)
        import os
        os._exit(0)
        """
        )
    )
    used, at_most, _ = child.read_json(100)
    profile = Profile(child.read_json())
    assert used - 0.05 <= profile.seconds("cpu") <= at_most + 0.02
    # With more busy threads than cores, the stretch after the last sample can be long.
    named, rest = (profile.seconds("cpu", each, "MainThread") for each in ("python", "[unsampled]"))
    assert profile.seconds("cpu", "python") == named > 0.25
    assert named + rest == pytest.approx(0.4, abs=0.05)
    frameless, native = (profile.seconds("cpu", f) for f in ("[unsampled]", "[threads: unnamed]"))
    assert frameless + native > 0.7 * (used - 0.4) > 0.1
    assert native > 0


def test_threads_that_run_at_once_are_each_sampled(spawn):
    program = with_burn("""
        import threading

        def left():
            burn(0.5)

        def right():
            burn(0.3)

        threads = [threading.Thread(target=f, name=f.__name__) for f in (left, right)]
        for thread in threads:
            thread.start()
    """)
    _, profile = record(spawn, program)
    seen = {name: profile.seconds("cpu", name, name) for name in ("left", "right")}
    assert seen == pytest.approx({"left": 0.5, "right": 0.3}, abs=0.06), json.dumps(profile.lost)


@pytest.mark.once
def test_a_burst_of_large_stacks_does_not_keep_later_threads_out(spawn):
    program = with_burn("""
        import threading, liveflame

        def chain(prefix):
            inner = lambda: time.sleep(0.02)
            for n in range(300):
                name, scope = f"{prefix}{n}" + "_" * 200, {"inner": inner}
                exec(f"def {name}(): inner()", scope)
                inner = scope[name]
            return inner

        for function in [chain(prefix) for prefix in "abc"] * 8:
            function()
        for _ in range(3):
            liveflame.status()  # ends a batch
        thread = threading.Thread(target=burn, args=(0.15,), name="late")
        thread.start()
        thread.join()
    """)
    _, profile = record(spawn, program, options=["--hz", "1000", "--profiler-memory", "8MiB"])
    assert profile.seconds("cpu", "burn", "late") > 0.1, profile.lost
