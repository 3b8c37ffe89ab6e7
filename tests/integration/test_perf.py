"""Work that is in step with the kernel's tick, with capture=perf and without."""

import platform

import pytest

from harness import wait_until
from profiles import Profile, ahead_of_other_processes, with_burn
from test_scarcity import KILL, PROGRAM, REFUSE

pytestmark = pytest.mark.once

# Wakes just after each tick, and is asleep again long before the next. Each time that it has worked
# for another 0.5 s, it prints its truth, and the share of that time which the ticks saw.
IN_STEP = """
    import ctypes, json, time

    COARSE, ABSOLUTE, TICKED = 6, 1, -4
    tick = round(time.clock_getres(COARSE) * 1e9)
    sleep = ctypes.CDLL(None).clock_nanosleep

    def work(nanoseconds):
        end = time.monotonic_ns() + nanoseconds
        while time.monotonic_ns() < end:
            pass

    def first():
        work(tick // 8)

    def second():
        work(tick // 4)

    def find_tick():
        before = time.clock_gettime_ns(COARSE)
        while time.clock_gettime_ns(COARSE) == before:
            pass
        return time.monotonic_ns()

    origin = find_tick() + tick // 10
    truth = {"first": 0, "second": 0}
    while True:
        goal = sum(truth.values()) + 0.5
        ticked = time.clock_gettime(TICKED)
        while sum(truth.values()) < goal:
            wake = origin + ((time.monotonic_ns() - origin) // tick + 1) * tick
            assert sleep(1, ABSOLUTE, (ctypes.c_long * 2)(*divmod(wake, 10**9)), None) == 0
            for step in (first, second):
                began = time.thread_time()
                step()
                truth[step.__name__] += time.thread_time() - began
        print(json.dumps([truth, (time.clock_gettime(TICKED) - ticked) / 0.5]))
"""


def need_perf(status):
    """Where perf is denied, the fallback and its message are all that can be tested."""
    if status["capture"] != "perf":
        note = status["capture_note"]
        assert status["capture"] == "timer" and "capture=perf falls back on timers" in note
        assert any(cure in note for cure in ("perf_event_paranoid", "CONFIG_PERF", "close_range"))
        pytest.skip(f"no perf events here: {note}")
    assert status["capture_note"] is None


def run_with_perf(spawn, program, hz=1000, **keywords):
    """`program` has `main`. Returns what that returns, the status and the profile."""
    child = spawn.plain(
        with_burn(program)
        + f"""
import glob, json, os, liveflame

def events(folder="/proc/self/task/*"):
    count = 0
    for path in glob.glob(folder + "/fd/*"):
        try:
            count += "perf_event" in os.readlink(path)
        except (FileNotFoundError, ProcessLookupError):
            pass
    return count

liveflame.serve(port=0, capture="perf", hz={hz})
liveflame.start()
print(json.dumps(liveflame.status()))
print(json.dumps(main()))
print(json.dumps(liveflame.status()))
liveflame.stop()
print(liveflame.export("json", mode="all").decode().replace("\\n", ""))
""",
        **keywords,
    )
    need_perf(child.read_json())
    results = child.read_json(90), child.read_json(), Profile(child.read_json())
    child.finish()
    return results


# The tolerance is over four standard errors for 1,700 samples.
@pytest.mark.slow
def test_perf_gives_true_shares(spawn):
    options = ["--capture", "perf", "--hz", "1000"]
    child = spawn.profiled(IN_STEP, options=options, preexec_fn=ahead_of_other_processes)
    wait_until(lambda: child.status()["sampling"])
    need_perf(child.status())
    for _ in range(5):
        truth, _ = child.read_json()
    profile = Profile.of(child)
    seen = {name: profile.seconds("cpu", name) for name in truth}
    share = truth["first"] / sum(truth.values())
    assert seen["first"] / sum(seen.values()) == pytest.approx(share, abs=0.05)
    assert sum(seen.values()) > 0.8 * sum(truth.values())
    assert profile.seconds("cpu", "[unsampled]", "MainThread") < 0.05 * sum(truth.values())


@pytest.mark.slow
def test_work_that_no_tick_meets_is_named_without_the_option(spawn):
    child = spawn.profiled(IN_STEP, preexec_fn=ahead_of_other_processes)
    for _ in range(3):
        truth, _ = child.read_json()
    profile = Profile.of(child)
    assert sum(profile.seconds("cpu", name) for name in truth) > 0.8 * sum(truth.values())
    assert profile.seconds("cpu", "[unsampled]", "MainThread") < 0.1 * sum(truth.values())


def test_perf_interrupts_no_wait(spawn):
    results, status, profile = run_with_perf(
        spawn,
        """
        import ctypes, threading

        libc = ctypes.CDLL(None)

        def alternate(wait, results):
            for _ in range(500):
                burn(0.0002)
                results.add(wait())

        def main():
            results = set()
            waits = [lambda: libc.usleep(50), lambda: libc.poll(None, 0, 1)]
            threads = [threading.Thread(target=alternate, args=(w, results)) for w in waits * 2]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
            return sorted(results)
        """,
    )
    assert (results, status["capture"]) == ([0], "perf")
    assert profile.seconds("cpu", "alternate") > 0.1


def test_the_rate_is_not_capped_by_the_tick(spawn):
    (seconds, tick), _, profile = run_with_perf(
        spawn,
        """
        def main():
            # Each line that a sample finds is a row of its own in the profile.
            exec("def places():\\n" + "    burn(0.001)\\n" * 400, globals())
            while not events():
                burn(0.01)
            began = time.thread_time()
            places()
            return time.thread_time() - began, time.clock_getres(6)
        """,
    )
    frames = [frame for sample in profile.samples if sample.cpu for frame in sample.frames]
    lines = {frame["line"] for frame in frames if frame["function"] == "places"}
    assert len(lines) > 1.5 * seconds / max(tick, 0.004), (len(lines), seconds)


@pytest.mark.slow
def test_time_in_the_kernel_goes_to_the_call(spawn):
    truth, _, profile = run_with_perf(
        spawn,
        """
        import os

        def compute():
            sum(range(20000))

        def call():
            os.urandom(100000)

        def main():
            truth = {"compute": 0, "call": 0}
            while sum(truth.values()) < 1:
                for step in (compute, call):
                    began = time.thread_time()
                    step()
                    truth[step.__name__] += time.thread_time() - began
            return truth
        """,
    )
    for name, seconds in truth.items():
        assert profile.seconds("cpu", name) == pytest.approx(seconds, abs=0.15), name


def test_the_host_neither_has_nor_harms_the_descriptors(spawn):
    links, status, profile = run_with_perf(
        spawn,
        """
        import subprocess, sys

        def work_with_perf():
            while not events():
                burn(0.02)

        def later():
            burn(0.3)

        def main():
            work_with_perf()
            counts = [events("/proc/self")]
            if os.fork() == 0:
                os._exit(events("/proc/self"))
            counts.append(os.wait()[1])
            work_with_perf()
            # The signal must not outlive an exec, in any form that kills.
            again = (
                "import os, liveflame; liveflame.serve(port=0, capture='perf', hz=1000);"
                "sum(range(3000000)); os.execvp('true', ['true'])"
            )
            quiet = subprocess.DEVNULL
            counts.append(subprocess.call([sys.executable, "-c", again], stderr=quiet))
            os.closerange(3, 1024)
            work_with_perf()
            later()
            return counts
        """,
    )
    assert links == [0, 0, 0]
    assert status["capture"] == "perf"
    assert profile.seconds("cpu", "later") == pytest.approx(0.3, abs=0.06)


@pytest.mark.slow
def test_threads_come_and_go_and_leave_no_descriptor(spawn):
    (most, left), status, profile = run_with_perf(
        spawn,
        """
        import threading

        def request():
            while not events() > 1:
                burn(0.005)
            counts.append(events())

        def main():
            while not events():
                burn(0.01)
            for _ in range(15):
                threads = [threading.Thread(target=request) for _ in range(2)]
                for thread in threads:
                    thread.start()
                for thread in threads:
                    thread.join()
                liveflame.status()  # brings the sampler up to date
            while len(os.listdir("/proc/self/task")) > 3:
                os.sched_yield()
            liveflame.status()
            return max(counts), events()

        counts = []
        """,
    )
    assert (left, status["capture"], status["capture_note"]) == (1, "perf", None)
    assert most <= 5
    assert profile.seconds("cpu", "request") > 0.05


@pytest.mark.slow
def test_threads_of_a_few_periods_are_seen_whole(spawn):
    work, _, profile = run_with_perf(
        spawn,
        """
        import threading

        def request():
            burn(0.02)

        def main():
            for _ in range(30):
                thread = threading.Thread(target=request)
                thread.start()
                thread.join()
            return 0.6
        """,
        hz=50,
        preexec_fn=ahead_of_other_processes,
    )
    assert profile.seconds("cpu", "request") > 0.7 * work


PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}[platform.machine()]


def slow(*values, **keywords):
    return pytest.param(*values, marks=pytest.mark.slow, **keywords)


@pytest.mark.parametrize(
    ("setup", "later", "cure"),
    [
        (f"deny({REFUSE}, {PERF_EVENT_OPEN})", "", "perf_event_paranoid"),
        slow(f"deny({KILL}, {PERF_EVENT_OPEN})", "", "seccomp filter"),
        slow("pass", f"deny({REFUSE}, {PERF_EVENT_OPEN}, everywhere=True)", "perf_event_paranoid"),
        slow("resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))", "", "ulimit -n"),
    ],
    ids=["refused", "seccomp kills", "refused later", "no descriptors left"],
)
def test_without_perf_the_timers_go_on_and_the_note_has_the_cure(spawn, setup, later, cure):
    setup += "; liveflame.serve(port=0, capture='perf')"
    child = spawn.plain(with_burn(PROGRAM.format(setup=setup, later=later)))
    _, status, profile = child.read_json(), child.read_json(), Profile(child.read_json())
    child.finish()
    assert profile.seconds("cpu", "work") == pytest.approx(0.4, abs=0.08)
    if cure not in status["capture_note"] and not perf_works(spawn):
        need_perf(status)
    assert (status["capture"], cure in status["capture_note"]) == ("timer", True), status


def perf_works(spawn):
    program = """
        import json, liveflame
        liveflame.serve(port=0, capture="perf")
        print(json.dumps(liveflame.status()["capture"]))
    """
    return spawn.plain(program).read_json() == "perf"
