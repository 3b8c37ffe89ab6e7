"""A thread that keeps the GIL or gets nowhere is named, and honest work is not."""

import time

import pytest

from harness import wait_until
from loops import FREE_THREADED, findings, short

SERVICE = """
        import callbacks, ctypes, re, sys, threading, time

        def spin_in_c():
            callbacks.spin()

        def spin_without_gil():
            libc, lock = ctypes.CDLL(None), ctypes.c_int()
            libc.pthread_spin_init(ctypes.byref(lock), 0)
            for _ in range(2):
                libc.pthread_spin_lock(ctypes.byref(lock))

        def sleep_with_gil():
            callbacks.doze(10**6, True)

        def match_for_ever():
            re.compile(r"(a+)+$").match("a" * 100 + "b")

        def search_for_ever():
            list(re.finditer(rb"(x+x+)+y", b"x" * 100))

        def spin_in_python():
            while not done:
                pass

        def serve():
            while True:
                time.sleep(0.01)

        done = False
        if sys.argv[2] == "busy":
            for _ in range(2):
                threading.Thread(target=serve, daemon=True).start()
        print("ready")
        input()
        threading.Thread(target=globals()[sys.argv[1]], name="guilty").start()
        threading.Event().wait()
"""


def hang(spawn, env, function, others):
    child = spawn.profiled(SERVICE, function, others, env=env)
    child.expect("ready")
    child.send()
    return child


def named(child, kind, function):
    """The ongoing finding, once it has its native frames."""

    def found():
        return [
            finding
            for finding in findings(child)
            if finding["kind"] == kind and (kind == "stuck" or finding["stack"][-1].get("native"))
        ]

    (finding,) = wait_until(found, timeout=60, interval=0.2)
    last = [frame for frame in finding["stack"] if not frame.get("native")][-1]
    assert (short(last["function"]), finding["ongoing"]) == (function, True)
    assert "guilty" in finding["summary"] and f".py:{last['line']}" in finding["summary"]
    return finding


@pytest.mark.skipif(FREE_THREADED, reason="needs a GIL to keep")
@pytest.mark.parametrize(
    ("function", "native"), [("spin_in_c", "shop::wait_for_flag"), ("sleep_with_gil", "shop::doze")]
)
def test_a_thread_that_keeps_the_gil_is_named(spawn, with_callbacks, function, native):
    child = hang(spawn, with_callbacks, function, "busy")
    assert native in named(child, "gil_held", function)["summary"]
    # The others wake to ask again, and on a busy machine then queue for a CPU.
    wait_until(lambda: all(row["since"] < time.time() - 0.5 for row in child.threads()))
    states = [row["state"] for row in child.threads() if row["name"].startswith("Thread-")]
    assert states == ["gil_wait"] * 2
    assert not any("native" in frame for frame in child.profile(mode="all")["frames"])


@pytest.mark.parametrize(
    ("function", "word"),
    [
        ("match_for_ever", "regular expression"),
        pytest.param("search_for_ever", "regular expression", marks=pytest.mark.slow),
        pytest.param("spin_in_c", "shop::wait_for_flag", marks=pytest.mark.slow),
        pytest.param("spin_without_gil", "pthread_spin_lock", marks=pytest.mark.slow),
        pytest.param("spin_in_python", "spin_in_python", marks=pytest.mark.slow),
    ],
)
def test_a_thread_that_gets_nowhere_is_named(spawn, with_callbacks, function, word):
    began = time.time()
    finding = named(hang(spawn, with_callbacks, function, "idle"), "stuck", function)
    assert word in finding["summary"]
    assert began < finding["start"] and finding["seconds"] >= 5


HONEST = """
        import _signal, callbacks, hashlib, re, sys, threading, time

        def count():
            for _ in range(10**12):
                pass

        def converge():
            value = 1.0
            while value > 0:
                value *= 0.9999999999

        def one_call():
            re.match(r"(a+)+$", TEXT)
            sum(range(10**12))

        def derive():
            hashlib.pbkdf2_hmac("sha256", b"", b"", 2 * 10**9)

        def grep():
            match = re.compile(r"(a+)+$").match
            [match("a" * 17 + "b" + str(n)) for n in range(10**9)]

        def shielded():  # every sample comes as it lets signals in again
            while True:
                _signal.pthread_sigmask(_signal.SIG_BLOCK, [_signal.SIGURG])
                sum(range(200_000))
                _signal.pthread_sigmask(_signal.SIG_UNBLOCK, [_signal.SIGURG])

        def copy():  # its registers repeat, and its progress is in the kernel
            with open("/dev/zero", "rb", 0) as source, open("/dev/null", "wb", 0) as sink:
                block = bytearray(1 << 20)
                while True:
                    source.readinto(block)
                    sink.write(block)

        TEXT = "a" * 10 + "b"
        print("ready")
        globals()[sys.argv[1]]()
"""


@pytest.mark.slow
def test_honest_long_computations_are_no_hangs(spawn, with_callbacks):
    names = ("count", "converge", "one_call", "derive", "grep", "shielded", "copy")
    children = [spawn.profiled(HONEST, name, env=with_callbacks) for name in names]
    began = time.monotonic()
    for child in children:
        child.expect("ready")
        wait_until(lambda c=child: sum(c.folded().values()) > 1.5e6, timeout=100, interval=0.5)
    wait_until(lambda: time.monotonic() - began > 8)
    for name, child in zip(names, children):
        # Seven busy programs can truly starve one another.
        assert {finding["kind"] for finding in findings(child)} <= {"cpu_starved"}, name
