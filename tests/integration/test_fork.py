"""A fork harms neither parent nor child."""

import os
import threading

import pytest

from harness import wait_until
from profiles import Profile, with_burn

FORKS = os.environ.get("FORKS", "200")


@pytest.mark.parametrize(
    "children", ["on", pytest.param("off", marks=[pytest.mark.once, pytest.mark.slow])]
)
@pytest.mark.heavy
def test_forks_under_sampling_and_http_load(spawn, children):
    program = with_burn("""
        import os, subprocess, sys, threading, warnings

        warnings.simplefilter("error")
        os.register_at_fork(after_in_parent=lambda: sum(range(100)))

        def sockets():
            links = (os.path.realpath(f"/proc/self/fd/{n}") for n in os.listdir("/proc/self/fd"))
            return {link.rpartition("/")[2] for link in links if "socket:" in link}

        def is_alone():
            usual = {"0", "1", "2", "3"}  # the last is listdir's own
            threads = os.listdir("/proc/self/task")
            return len(threads) == 1 and set(os.listdir("/proc/self/fd")) == usual

        def in_child():
            burn(0.001)

        def in_parent():
            burn(0.2)

        parents = sockets()
        input("ready\\n")
        forks = int(sys.argv[2])
        for n in range(forks):
            pid = os.fork()
            if pid == 0:
                clean = not sockets() & parents if sys.argv[1] == "on" else is_alone()
                thread = threading.Thread(target=in_child)
                thread.start()
                thread.join()
                (sys.exit if n % 10 == 0 else os._exit)(0 if clean else 1)
            assert os.waitpid(pid, 0)[1] == 0
            if n % 20 == 0:
                subprocess.run(["true"], check=True, preexec_fn=os.getpid)
            if n == forks // 2:
                in_parent()
        input("done\\n")
    """)
    options = ["--hz=1000", f"--children={children}"]
    env = {"PYTHONWARNINGS": "always"}
    child = spawn.profiled(program, children, FORKS, options=options, env=env)
    child.expect("ready")
    done = threading.Event()
    answers = []

    def load():
        while not done.is_set() and len(answers) < 20_000:
            try:
                answers.append(child.status()["pid"])
            except Exception as error:
                answers.append(error)

    loader = threading.Thread(target=load)
    loader.start()
    try:
        child.send()
        child.expect("done", timeout=100)
    finally:
        done.set()
        loader.join()
    assert set(answers) == {child.pid}
    assert Profile.of(child).seconds("cpu", "in_parent") == pytest.approx(0.2, abs=0.05)
    child.send()
    child.finish()


def test_a_child_that_is_left_out_starts_afresh_and_outlives_the_parents_port(spawn):
    child = spawn.plain(
        with_burn("""
        import os, liveflame

        def in_parent():
            burn(0.1)

        def in_child():
            burn(0.1)

        server = liveflame.serve(port=0, children=False)
        in_parent()
        reader, writer = os.pipe()
        if os.fork():
            server.close()
            os.write(writer, b"x")
            os._exit(os.wait()[1])
        assert not liveflame.status()["sampling"] and liveflame.export("folded") == b""
        os.read(reader, 1)
        with liveflame.serve(port=int(server.url.rstrip("/").rsplit(":", 1)[1])):
            server.close()
            in_child()
            print(os.getpid())
            input()
        """)
    )
    pid = int(child.readline())
    assert child.status()["pid"] == pid != child.pid
    profile = Profile.of(child)
    assert profile.seconds("cpu", "in_child") > 0.05
    assert profile.seconds("cpu", "in_parent") == 0
    child.send()
    child.finish()


@pytest.mark.parametrize("how", ["from C", "from a thread", "failing"])
def test_the_parent_goes_on_serving_after_any_fork(spawn, how):
    child = spawn.profiled(
        with_burn("""
        import ctypes, os, sys, threading, warnings

        def fork(call):
            pid = call()
            if pid == 0:
                os._exit(0)
            os.waitpid(pid, 0)

        if sys.argv[1] == "from C":
            fork(ctypes.PyDLL(None).fork)
        elif sys.argv[1] == "from a thread":
            warnings.simplefilter("ignore")  # it would warn without us too
            thread = threading.Thread(target=fork, args=(os.fork,))
            thread.start()
            thread.join()
        else:
            api = ctypes.pythonapi  # what os.fork() does when the kernel refuses
            api.PyOS_BeforeFork()
            api.PyOS_AfterFork_Parent()
        print("forked")
        burn(100)
        """),
        how,
    )
    child.expect("forked")
    wait_until(lambda: Profile.of(child).seconds("cpu", "burn") > 0.05)


def test_a_child_ends_when_the_thread_that_forked_it_returns(spawn):
    program = with_burn("""
        import os, threading, warnings

        def fork():
            pid = os.fork()
            if pid:
                print(os.waitpid(pid, 0)[1])
            else:
                burn(0.02)

        warnings.simplefilter("ignore")  # it would warn without us too
        thread = threading.Thread(target=fork)
        thread.start()
        thread.join()
    """)
    assert spawn.profiled(program).finish() == "0\n"


@pytest.mark.once
def test_a_fork_does_not_sleep_for_our_threads_on_a_crowded_core(spawn):
    """Each sleep would cost it a turn of all the other threads."""
    source = """
        import hashlib, os, resource, signal, statistics, threading

        for thread in os.listdir("/proc/self/task"):
            os.sched_setaffinity(int(thread), [min(os.sched_getaffinity(0))])
        data, go = bytes(100 << 20), threading.Event()

        def hash_without_the_gil():
            go.wait()
            while True:
                hashlib.sha256(data)

        def sleeps_in_a_fork():
            before = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
            if not os.fork():
                os.kill(os.getpid(), signal.SIGKILL)
            return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw - before

        for _ in range(10):
            threading.Thread(target=hash_without_the_gil, daemon=True).start()
        go.set()
        print(statistics.median(sleeps_in_a_fork() for _ in range(21)))
        os._exit(0)
    """
    warnings = {"PYTHONWARNINGS": "ignore::DeprecationWarning"}
    assert spawn.profiled(source, env=warnings).finish() == "0\n"
