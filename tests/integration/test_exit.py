"""Every way out gives the usual status, and nothing more on stderr."""

import contextlib
import signal
import socket

import pytest
from websockets.sync.client import connect

from harness import wait_until
from profiles import thread_named

PROGRAM = """
    import atexit, ctypes, os, sys, threading, time

    def spin():
        while not is_ending:
            sum(range(100))

    starting, is_ending = threading.Lock(), False

    def churn():
        while True:
            thread = threading.Thread(target=sum, args=(range(1000),), daemon=True)
            try:
                with starting:
                    thread.start()
            except RuntimeError:  # the interpreter is shutting down
                return
            thread.join()

    threads = [threading.Thread(target=target, daemon=True) for target in (spin, spin, churn)]
    for thread in threads:
        thread.start()
    try:
        input("ready\\n")
        {}
    finally:
        # These crash unprofiled too if a thread starts as they finalize (CPython's gh-108987).
        if sys.version_info < (3, 11, 6) or sys.version_info[:3] == (3, 12, 0):
            starting.acquire()
        # And these use a daemon thread's freed state, in drop_gil, if it gets the GIL just then.
        if (3, 9) <= sys.version_info < (3, 12):
            is_ending = True
            threads[0].join()
            threads[1].join()
"""

WAYS = {
    "return": ("pass", 0),
    "sys.exit": ("sys.exit(3)", 3),
    "os._exit": ("os._exit(4)", 4),
    "C exit": ("ctypes.CDLL(None).exit(5)", 5),
    "C exit with the GIL": ("ctypes.PyDLL(None).exit(6)", 6),
    "no atexit": ("atexit._clear(); sys.exit(7)", 7),
    "exec": ("os.execv('/bin/sh', ['sh', '-c', 'exit 8'])", 8),
    "start at exit": ("import liveflame; atexit.register(liveflame.start); sys.exit(9)", 9),
}


@pytest.fixture
def busy(spawn):
    """Starts PROGRAM with a stream, a half-sent request and a long request all connected."""
    clients = contextlib.ExitStack()

    def start(last_line):
        child = spawn.profiled(PROGRAM.format(last_line), options=["--hz", "1000"])
        child.expect("ready")
        stream = child.url_of("api/v1/stream").replace("http", "ws", 1)
        clients.enter_context(connect(stream, close_timeout=0))
        for text in (
            "GET /api",
            "GET /api/v1/profile?seconds=60 HTTP/1.1\r\nHost: localhost\r\n\r\n",
        ):
            client = clients.enter_context(socket.create_connection(("127.0.0.1", child.port)))
            client.sendall(text.encode())
        wait_until(lambda: child.status()["samples"] > 10)
        return child

    with clients:
        yield start


@pytest.mark.parametrize("way", WAYS)
def test_the_program_exits(busy, way):
    last_line, status = WAYS[way]
    child = busy(last_line)
    child.send()
    assert (child.wait(), child.extra_stderr) == (status, "")


def test_sigterm(busy):
    child = busy("pass")
    child.signal(signal.SIGTERM)
    assert (child.wait(), child.extra_stderr) == (-signal.SIGTERM, "")


def test_ctrl_c(busy):
    child = busy("pass")
    # CPython itself misses a signal that comes just before a read begins.
    wait_until(lambda: thread_named(child, "MainThread")["state"] == "io_wait")
    child.signal(signal.SIGINT)
    assert child.wait() == -signal.SIGINT
    lines = child.extra_stderr.splitlines()
    assert (lines[0], lines[-1]) == ("Traceback (most recent call last):", "KeyboardInterrupt")
    assert "liveflame" not in child.extra_stderr


def test_a_signal_that_a_sampled_thread_takes_still_wakes_the_main_one(spawn):
    # Our signal lets a busy thread take one in some 200 by chance. Here it takes it for sure.
    child = spawn.profiled("""
        import os, signal, sys, threading

        def busy():
            sys.stdin.readline()
            signal.pthread_kill(threading.get_ident(), signal.SIGTERM)
            while True:
                sum(range(100))

        signal.signal(signal.SIGTERM, lambda *_: os._exit(3))
        threading.Thread(target=busy, daemon=True).start()
        print("ready")
        os.read(os.pipe()[0], 1)
    """)
    child.expect("ready")
    wait_until(lambda: [row["state"] for row in child.threads()] == ["io_wait"] * 2)
    child.send()
    assert child.wait() == 3


def test_a_program_that_is_exec_ed_inherits_nothing(spawn):
    program = """
        import os, sys

        sum(range(3_000_000))
        os.execv(sys.executable, [sys.executable, "-S", "-c", '''if True:
            import os
            sum(range(3_000_000))
            print(sorted(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task")))
            print([line for line in open("/proc/self/status") if line[:6] in ("SigBlk", "SigIgn")])
        '''])
    """
    assert (
        spawn.profiled(program, options=["--hz", "1000"]).finish() == spawn.plain(program).finish()
    )
