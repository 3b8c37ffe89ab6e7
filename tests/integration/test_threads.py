"""The thread list describes now, whatever the program is doing, sampling or not."""

import json
import time

import pytest
from websockets.sync.client import connect

from harness import request, wait_until
from loops import HAS_GIL
from profiles import Profile, functions_of, thread_named

SAMPLING_OR_NOT = pytest.mark.parametrize("options", [[], ["--paused"]], ids=["on", "paused"])


@SAMPLING_OR_NOT
def test_each_wait_has_its_state(spawn, options):
    child = spawn.profiled(
        """
        import os, socket, threading, time

        def start(name, target, *args):
            threading.Thread(target=target, args=args, name=name, daemon=True).start()

        left, right = socket.socketpair()
        start("lock_wait", threading.Event().wait)
        start("io_wait", left.recv, 1)
        start("sleeping", time.sleep, 1000)
        print(threading.get_native_id())
        input()
        """,
        options=options,
    )
    main_id = int(child.readline())
    expected = {"MainThread": "io_wait", **{s: s for s in ("lock_wait", "io_wait", "sleeping")}}
    wait_until(lambda: {row["name"]: row["state"] for row in child.threads()} == expected)
    rows = child.threads()
    assert not any(row["holds_gil"] for row in rows)
    assert {row["pid"] for row in rows} == {child.pid}
    assert all(time.time() - 60 < row["since"] <= time.time() + 1 for row in rows)
    assert thread_named(child, "MainThread")["id"] == main_id
    assert child.threads() == rows, "nothing moved, so `since` must stand"


@SAMPLING_OR_NOT
def test_the_list_follows_births_renames_and_deaths(spawn, options):
    child = spawn.profiled(
        """
        import threading

        class Worker(threading.Thread):
            def run(self):
                gate.wait()

        gate = threading.Event()
        input("alone\\n")
        worker = Worker(name="before")
        worker.start()
        input("born\\n")
        worker.name = "after"
        input("renamed\\n")
        vars(worker)["_name"] = "in a real dict"
        input("materialised\\n")
        gate.set()
        worker.join()
        input("dead\\n")
        """,
        options=options,
    )
    for line, names in [
        ("alone", set()),
        ("born", {"before"}),
        ("renamed", {"after"}),
        ("materialised", {"in a real dict"}),
        ("dead", set()),
    ]:
        child.expect(line)
        wait_until(lambda: {row["name"] for row in child.threads()} == {"MainThread", *names})  # noqa: B023
        child.send()
    child.finish()


STUCK = {
    "in C": """
        import ctypes, threading, time

        def guilty():
            spin_lock = ctypes.c_int()
            libc.pthread_spin_init(ctypes.byref(spin_lock), 0)
            libc.pthread_spin_lock(ctypes.byref(spin_lock))
            print("ready")
            libc.pthread_spin_lock(ctypes.byref(spin_lock))  # here

        def bystander():
            while True:
                time.sleep(0.001)

        libc = ctypes.PyDLL(None)
        threading.Thread(target=bystander, name="bystander").start()
        guilty()
    """,
    "loop": """
        import asyncio, re

        async def guilty():
            pattern = re.compile("(a+)+$")
            print("ready")
            pattern.match("a" * 64 + "!")  # here

        asyncio.run(guilty())
    """,
}


@SAMPLING_OR_NOT
@pytest.mark.parametrize("kind", STUCK)
def test_a_stuck_service_answers_and_names_the_line(spawn, kind, options):
    line = next(n for n, text in enumerate(STUCK[kind].split("\n"), 1) if text.endswith("# here"))
    child = spawn.profiled(STUCK[kind], options=options)
    child.expect("ready")

    def names_the_line(stack):
        return stack and (stack[-1]["function"], stack[-1]["line"]) == ("guilty", line)

    wait_until(lambda: names_the_line(thread_named(child, "MainThread")["stack"]))
    if kind == "in C" and HAS_GIL:
        wait_until(lambda: thread_named(child, "bystander")["state"] == "gil_wait")
        assert functions_of(thread_named(child, "bystander"))[-1] == "bystander"

    # The GIL is never released again, so any answer at all has come without it.
    wait_until(lambda: thread_named(child, "MainThread")["state"] == "running")
    assert thread_named(child, "MainThread")["holds_gil"] == HAS_GIL
    assert child.post("api/v1/stop").ok().json()["sampling"] is False
    assert names_the_line(thread_named(child, "MainThread")["stack"])
    assert child.post("api/v1/reset").ok().json()["samples"] == 0
    assert child.post("api/v1/start", hz=200).ok().json()["sampling"] is True
    wait_until(lambda: Profile.of(child).seconds("cpu", "guilty") > 0.05)
    of_threads = [sample for sample in Profile.of(child).samples if sample.cpu or sample.wall]
    assert all(names_the_line(s.frames) for s in of_threads if "guilty" in s.functions)
    assert any(f":{line})" in stack[-1] for stack in child.folded(lines="true"))
    for path in ("", "healthz"):
        request("GET", child.url_of(path)).ok()
    with connect(child.url_of("api/v1/stream").replace("http", "ws", 1)) as stream:
        assert "guilty" in {frame["function"] for frame in json.loads(stream.recv(30))["frames"]}
        assert json.loads(stream.recv(30))["type"] == "delta"
