"""Native frames among the Python ones, in their true order."""

import pytest

from harness import wait_until
from loops import GREENLET_ENV, short
from profiles import Profile, record, thread_named

# With room for enough copies of the stack to outlast a sampler that is kept waiting.
NATIVE = ["--native", "--hz", "500", "--profiler-memory", "256MiB"]
RELAYS = ["shop::Relay<1>::pass_on", "shop::Relay<2>::pass_on"]

UNTIL = """
        import time

        def repeat(function, seconds=0.5):
            end = time.thread_time() + seconds
            while time.thread_time() < end:
                function()
"""


def outline(frames, library="callbacks.so"):
    """The Python functions, and the library's own; not its module's entry points."""
    return [
        frame["function"] if frame.get("native") else short(frame["function"])
        for frame in frames
        if not frame.get("native") or (frame["file"] == library and "shop::" in frame["function"])
    ]


def share(profile, function, is_right):
    """Of the CPU time under `function`: the part whose frames pass."""
    samples = [sample for sample in profile.samples if function in sample.functions]
    total = sum(sample.cpu for sample in samples)
    assert total > 200_000
    return sum(sample.cpu for sample in samples if is_right(sample.frames)) / total


def has_native_below(function):
    def is_right(frames):
        names = [None if frame.get("native") else short(frame["function"]) for frame in frames]
        python = [name for name in names if name]
        return python[:3] == ["<module>", "repeat", function] and names[-1] is None

    return is_right


def test_calls_back_and_forth_keep_their_order(spawn, with_callbacks):
    program = (
        UNTIL
        + """
        import callbacks, os, zlib

        def steps():
            yield callbacks.compute(2_000_000)

        def third():
            next(steps())

        def helper():
            callbacks.inner(third)

        def second():
            helper()

        def first():
            callbacks.outer(second)

        def pack():
            zlib.compress(data)

        data = os.urandom(200_000)
        repeat(first)
        repeat(pack)
        """
    )
    _, profile = record(spawn, program, options=NATIVE, env=with_callbacks)
    expected = ["<module>", "repeat", "first", RELAYS[0], "second", "helper", RELAYS[1], "third"]
    expected += ["steps", "shop::compute"]
    assert share(profile, "first", lambda frames: outline(frames) == expected) >= 0.95
    assert share(profile, "pack", has_native_below("pack")) >= 0.95
    assert profile.seconds("cpu", "deflate") > 0.8 * profile.seconds("cpu", "pack")
    names = {frame["function"] for frame in profile.document["frames"]}
    assert [name for name in names if "PyEval_Eval" in name or name.startswith("_Z")] == []


@pytest.mark.heavy
def test_numpy(spawn):
    program = (
        UNTIL
        + """
        import numpy

        def multiply():
            square @ square

        def order():
            numpy.sort(numpy.exp(flat))

        square, flat = numpy.random.rand(400, 400), numpy.random.rand(500_000)
        repeat(multiply)
        repeat(order)
        """
    )
    _, profile = record(spawn, program, options=NATIVE, env={"OPENBLAS_NUM_THREADS": "1"})
    for function in ("multiply", "order"):
        assert share(profile, function, has_native_below(function)) >= 0.95


def test_quick_calls_give_no_order_that_never_existed(spawn, with_callbacks):
    program = (
        UNTIL
        + """
        import callbacks, greenlet

        def leaf():
            pass

        def blue():
            callbacks.inner(leaf)

        def red():
            for _ in range(1000):
                callbacks.outer(blue)

        def deep(depth):
            return callbacks.inner(lambda: deep(depth - 1)) if depth else callbacks.compute(10**6)

        def in_greenlet():
            repeat(red, 0.3)

        repeat(red, 1)
        callbacks.inner(greenlet.greenlet(in_greenlet).switch)
        repeat(lambda: deep(200), 0.2)
        """
    )
    _, profile = record(spawn, program, options=NATIVE, env={**with_callbacks, **GREENLET_ENV})
    quick = ["repeat", "red", RELAYS[0], "blue", RELAYS[1], "leaf"]
    complete = 0
    for sample in profile.samples:
        names = outline(sample.frames)
        names = names[: names.index("[gc]")] if "[gc]" in names else names
        if "deep" in names:
            # The copy of the C stack ends somewhere: outside that there are only Python frames.
            inside = names[names.index(RELAYS[1]) :] if RELAYS[1] in names else []
            inside = [name for name in inside if name not in ("shop::compute", "[truncated]")]
            assert inside == ([RELAYS[1], "<lambda>", "deep"] * 200)[: len(inside)]
        elif "red" in names and any(frame.get("native") for frame in sample.frames):
            assert names[0] in ("<module>", "in_greenlet")
            assert names[1:] == quick[: len(names) - 1]
            complete += sample.cpu * (RELAYS[1] in names)
    assert complete > 100_000
    assert profile.seconds("cpu", "shop::compute") > 0.1


def test_threads_without_python_show_under_their_own_names(spawn, with_callbacks):
    program = """
        import callbacks, os
        callbacks.start_worker()
        print("started")
        input()
        os._exit(0)
    """
    child = spawn.profiled(program, env=with_callbacks)
    child.expect("started")
    assert thread_named(child, "shop-worker") is None
    assert child.post("api/v1/start", native="true").ok().json()["native"] is True
    wait_until(lambda: Profile.of(child).seconds("cpu", "shop::compute", "shop-worker") > 0.1)
    assert thread_named(child, "shop-worker")["state"] == "running"
    # The main thread has not moved since before the change.
    waiting = child.folded(mode="wall", state="io_wait", seconds=0.1)
    assert all(stack[0].startswith("<module>") and "(libc" in stack[-1] for stack in waiting)
    assert waiting

    assert child.post("api/v1/start", native="false").ok().json()["native"] is False
    assert thread_named(child, "shop-worker") is None
    assert not any("native" in frame for frame in child.profile(mode="all", seconds=0.1)["frames"])


@pytest.mark.parametrize("paused", ["off", "on"])
def test_a_dump_has_every_thread_and_interrupts_no_wait(spawn, with_callbacks, paused):
    program = """
        import callbacks, os, sys, threading

        def dozing():
            while not callbacks.doze(50, False):
                pass
            print("interrupted")

        def parked():
            callbacks.doze(10**6, False)
            print("interrupted")

        def busy():
            import hashlib
            hashlib.pbkdf2_hmac("sha256", b"", b"", 10**9)

        for function in (dozing, parked, busy):
            run = lambda function=function: callbacks.outer(function)
            threading.Thread(target=run, name=function.__name__, daemon=True).start()
        callbacks.start_worker()
        print("started")
        input()
        os._exit(0)
    """
    child = spawn.profiled(program, options=[f"--paused={paused}"], env=with_callbacks)
    child.expect("started")

    expected = {
        "MainThread": ["<module>"],
        "dozing": [RELAYS[0], "dozing", "shop::doze"],
        "parked": [RELAYS[0], "parked", "shop::doze"],
        "busy": ["<lambda>", RELAYS[0], "busy"],
        "shop-worker": ["shop::work_apart", "shop::compute"],
    }
    times_right = dict.fromkeys(expected, 0)

    # Each by itself: one that is waiting for a CPU has no native frames in that dump.
    def has_had_every_stack():
        rows = child.get("api/v1/threads", native="true").ok().json()["threads"]
        if times_right["shop-worker"]:
            assert {row["name"] for row in rows} == set(expected)
        for row in rows:
            is_right = outline(row["stack"])[-3:] == expected.get(row["name"])
            if is_right and (row["name"] != "busy" or row["stack"][-1].get("native")):
                times_right[row["name"]] += 1
        return min(times_right.values()) >= 3

    wait_until(has_had_every_stack, timeout=90)
    rows = child.threads()
    assert len(rows) == 4 and not any("native" in frame for row in rows for frame in row["stack"])
    child.send()
    assert child.finish() == "started\n"
