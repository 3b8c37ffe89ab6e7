"""Hosts with a limit on processes or on address space, or with a faked clock."""

import os
import resource
import sys
import time
from glob import glob
from pathlib import Path

import pytest

from families import seconds_in
from harness import wait_until
from profiles import record, with_burn


@pytest.mark.skipif(os.geteuid(), reason="only root can become a user with no other processes")
@pytest.mark.parametrize("afterwards", ["computes", "waits"])
def test_the_profiler_comes_back_from_the_limit_on_processes(spawn, afterwards):
    source = with_burn("""
        import os, resource, sys

        user = 100_000 + os.getpid()  # root is exempt from the limit
        os.setgid(user)
        os.setuid(user)
        resource.setrlimit(resource.RLIMIT_NPROC, (12, 12))
        reader, writer = os.pipe()
        children = []
        try:
            while True:
                children.append(os.fork())
                if not children[-1]:
                    os.close(writer)
                    os.read(reader, 1)
                    os._exit(0)
        except OSError:
            print(len(os.listdir("/proc/self/task")))
        input()
        os.close(writer)
        for child in children:
            os.waitpid(child, 0)

        def later():
            while sys.argv[1] == "computes":
                burn(1)
            input()

        later()
    """)
    page = spawn.profiled(source, afterwards)
    # Before 3.12 our threads outlive a fork. From then on, the children take their places.
    assert (int(page.readline()) < 3) == (sys.version_info >= (3, 12))
    page.send()
    mode = "cpu" if afterwards == "computes" else "wall"
    wait_until(lambda: seconds_in(page, "later", mode=mode) > 0.05)
    assert Path(f"/proc/{page.pid}/task").stat().st_nlink - 2 == 3


@pytest.mark.once
def test_a_limit_on_address_space_is_left_to_the_program(spawn):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))

    page = spawn.profiled("input('ready\\n'); print(len(bytearray(300 << 20)))", preexec_fn=limit)
    page.expect("ready")
    wait_until(lambda: page.folded(mode="wall"))
    page.send()
    assert page.finish() == f"ready\n{300 << 20}\n"


@pytest.mark.once
@pytest.mark.parametrize("date", ["-10d", "+10d", "2001-02-03 04:05:06"])
def test_a_faked_clock_does_not_reach_the_profiler(spawn, date):
    library = glob("/usr/lib*/faketime/*e.so.1") + glob("/usr/lib/*/faketime/*e.so.1")
    source = """
        import ctypes, liveflame, time

        def work():
            sum(range(10_000_000))

        def nap():
            ctypes.CDLL(None).usleep(300_000)

        with liveflame.operation("job"):
            work()
            nap()
        print(time.time())
    """
    printed, profile = record(spawn, source, env={"LD_PRELOAD": library[0], "FAKETIME": date})
    assert abs(float(printed) - time.time()) > 9 * 86400
    assert profile.seconds("cpu", "work") > 0
    assert 0.25 < profile.seconds("wall", "nap") < 5
    assert 0.3 < profile.document["operations"][0]["slowest"][0]["seconds"] < 10
