"""Other tools, and the host's own use of signals and stacks, work as without us."""

import signal

import pytest

from profiles import Profile, record, with_burn

FAST = ["--hz", "1000"]

# `around` is a context manager: beside_torch.py puts another profiler there.
TWO_PERIODS = with_burn("""
    import sys, threading, liveflame

    def blocked(lock):
        lock.acquire()
        burn(0.2)

    def period(action):
        liveflame.start()
        while b"blocked" not in liveflame.export("folded", mode="wall", seconds=0.05):
            pass
        action()
        liveflame.stop()

    def two_periods():
        lock = threading.Lock()
        lock.acquire()
        waiter = threading.Thread(target=blocked, args=(lock,), name="waiter")
        waiter.start()
        with around():
            period(lambda: burn(0.05))
            period(lambda: (lock.release(), waiter.join()))
        print(liveflame.export("json", mode="all").decode().replace("\\n", ""))
""")


def test_a_blocked_thread_shows_in_both_periods(spawn):
    child = spawn.plain(
        TWO_PERIODS + "from contextlib import nullcontext as around\ntwo_periods()\n"
        "print(getattr(sys, '_is_gil_enabled', lambda: None)())"
    )
    profile = Profile(child.read_json())
    assert profile.seconds("wall", "blocked", "waiter") >= 0.25
    assert profile.seconds("cpu", "burn", "waiter") == pytest.approx(0.2, abs=0.06)
    gil = spawn.plain("import sys; print(getattr(sys, '_is_gil_enabled', lambda: None)())")
    assert child.readline() == gil.readline(), "loading us changed the GIL"
    child.finish()


HABITS = {
    "tiny sigaltstack": """
        import ctypes, struct

        arena = ctypes.create_string_buffer(b"x" * 65536, 65536)
        libc = ctypes.CDLL(None)
        middle = ctypes.addressof(arena) + 32768
        size = next(
            size
            for size in range(2048, 32768, 512)
            if libc.sigaltstack(struct.pack("PiN", middle, 0, size), None) == 0
        )
        work()
        current = ctypes.create_string_buffer(24)
        libc.sigaltstack(None, current)
        assert struct.unpack("PiN", current.raw) == (middle, 0, size)
        assert arena.raw == b"x" * 65536
    """,
    "small thread stacks": """
        for size in range(32 << 10, 1 << 20, 4096):  # newer versions refuse the smallest
            try:
                threading.stack_size(size)
                break
            except ValueError:
                pass
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    """,
    "own setitimer": """
        calls = []
        signal.signal(signal.SIGPROF, lambda *_: calls.append(1))
        signal.setitimer(signal.ITIMER_PROF, 0.02, 0.02)
        work()
        signal.setitimer(signal.ITIMER_PROF, 0)
        assert len(calls) >= 10, len(calls)
    """,
    "resets every handler": """
        burn(0.05)
        for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
            signal.signal(number, signal.SIG_DFL)
        work()
    """,
    "sends our signal": """
        for _ in range(100):
            os.kill(os.getpid(), signal.SIGURG)
        work()
    """,
}
WORK = """
        import os, signal, threading

        def work():
            burn(0.4)
"""


# Only the room left on a stack depends on the interpreter.
@pytest.mark.parametrize(
    "habit", [h if "stack" in h else pytest.param(h, marks=pytest.mark.once) for h in HABITS]
)
def test_the_hosts_habits_change_nothing(spawn, habit):
    _, profile = record(spawn, with_burn(WORK + HABITS[habit]), options=FAST)
    assert profile.seconds("cpu", "work") == pytest.approx(0.4, abs=0.06)


TAKING = {
    "blocks": (
        "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGURG])",
        "signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGURG])",
        "block SIGURG",
    ),
    "takes": (
        "signal.signal(signal.SIGURG, lambda *_: calls.append(1))",
        "signal.signal(signal.SIGURG, signal.SIG_DFL)",
        "its own handler",
    ),
}


@pytest.mark.parametrize("before_us", [False, pytest.param(True, marks=pytest.mark.once)])
@pytest.mark.parametrize("how", TAKING)
def test_without_the_signal_threads_are_read_and_the_status_says_so(spawn, how, before_us):
    take, give_back, cause = TAKING[how]
    child = spawn.plain(
        with_burn(f"""
        import os, signal, liveflame

        def until(capture):
            while liveflame.status()["capture"] != capture:
                burn(0.02)

        def work():
            burn(0.4)

        calls = []
        if {before_us}:
            {take}
        liveflame.serve(port=0)
        {take}
        until("read")
        assert not ({before_us} and (calls or signal.sigpending())), "a signal of ours reached it"
        del calls[:]
        work()
        print(liveflame.status()["capture_note"])
        os.kill(os.getpid(), signal.SIGURG)
        assert len(calls) == {how == "takes"}
        {give_back}
        until("timer")
        input("back\\n")
        """)
    )
    assert cause in child.readline()
    child.expect("back")
    assert Profile.of(child).seconds("cpu", "work") == pytest.approx(0.4, abs=0.1)
    child.send()
    child.finish()


def test_a_real_crash_still_gives_faulthandlers_report(spawn):
    child = spawn.profiled(
        with_burn("""
        import ctypes, faulthandler, resource

        def crash():
            ctypes.string_at(8)

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        faulthandler.enable()
        burn(0.1)
        crash()
        """),
        options=FAST,
    )
    assert child.wait() == -signal.SIGSEGV
    assert "Segmentation fault" in child.stderr
    assert " in crash" in child.stderr


# How each starts, and how it stops and checks its own result.
TOOLS = {
    "cProfile": (
        "import cProfile, pstats; tool = cProfile.Profile(); tool.enable()",
        "tool.disable(); assert [s[0] for k, s in pstats.Stats(tool).stats.items()"
        " if k[2] == 'work'] == [1]",
    ),
    "coverage": (
        "import coverage; tool = coverage.Coverage(data_file=None); tool.start()",
        "tool.stop(); assert work.__code__.co_firstlineno + 1 in tool.get_data().lines(__file__)",
    ),
    "tracemalloc": (
        "import tracemalloc; tracemalloc.start()",
        "assert tracemalloc.get_object_traceback(work()); tracemalloc.stop()",
    ),
    "a trace function": (
        "seen = []; sys.settrace(lambda frame, *_: seen.append(frame.f_code.co_name))",
        "assert sys.gettrace() and seen.count('work') == 1; sys.settrace(None)",
    ),
    "yappi": (
        "import yappi; yappi.start()",
        "yappi.stop(); assert [s.ncall for s in yappi.get_func_stats() if s.name == 'work'] == [2]",
    ),
}


@pytest.mark.parametrize("tool_first", [False, True])
@pytest.mark.parametrize("tool", TOOLS)
def test_both_tools_work(spawn, tool, tool_first):
    begin, end = TOOLS[tool]
    ours = "liveflame.serve(port=0, hz=1000)"
    # On 3.13t, cProfile corrupts its own memory when it sees two threads, with or without us.
    one_thread = tool == "cProfile"
    # As it stops, tracemalloc can take our allocator hook with it. A census then finds the thread.
    unseen = 0.5 if tool == "tracemalloc" else 0
    child = spawn.plain(
        with_burn(f"""
        import sys, threading, warnings, liveflame

        warnings.filterwarnings("ignore", "The global interpreter lock")  # yappi turns it on

        def work():
            burn(0.15)
            return bytes(1000)

        def on_a_thread(target, name):
            thread = threading.Thread(target=target, name=name)
            thread.start()
            thread.join()

        {begin if tool_first else ours}
        {ours if tool_first else begin}
        work()
        {end if one_thread else ""}
        on_a_thread(work, "during")
        {"" if one_thread else end}
        on_a_thread(lambda: burn({unseen} + 0.15), "after")
        input("done\\n")
        """)
    )
    child.expect("done")
    profile = Profile.of(child)
    assert profile.seconds("cpu", "work", "MainThread") > 0.1
    assert profile.seconds("cpu", "work", "during") > 0.1
    assert profile.seconds("cpu", "burn", "after") > 0.1
    child.send()
    child.finish()


def test_a_collection_at_the_recursion_limit_is_silent(spawn):
    program = """
        import gc

        def descend():
            try:
                descend()
            except RecursionError:
                [[] for _ in range(100)]

        gc.set_threshold(1)
        descend()
    """
    spawn.profiled(program).finish()


@pytest.mark.once
def test_the_sampler_never_takes_a_descriptor_number(spawn):
    child = spawn.profiled(
        """
        import os, threading, time

        def doze():
            while True:
                time.sleep(0.0005)

        for _ in range(4):
            threading.Thread(target=doze, daemon=True).start()
        numbers = set()
        end = time.monotonic() + 1
        while time.monotonic() < end:
            number = os.dup(0)
            numbers.add(number)
            os.close(number)
        print(len(numbers))
        """,
        options=FAST,
    )
    assert child.finish() == "1\n"
