"""A build made on one patch release of Python is right on another: `make test-patch-releases`.

PATCH_RELEASES has pairs such as `3.14.0:3.14`. Each release is in BUILD/python-RELEASE/conda.
"""

import functools
import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness import ROOT, wait_until
from loops import by_name, findings, short, with_loop

BUILD = Path(os.environ["BUILD"])
PAIRS = [tuple(pair.split(":")) for pair in os.environ["PATCH_RELEASES"].split()]

pytestmark = [
    pytest.mark.timeout(600),
    pytest.mark.parametrize(("built_on", "run_on"), PAIRS + [pair[::-1] for pair in PAIRS]),
]


def python_of(release):
    return BUILD / f"python-{release}" / "conda" / "bin" / "python"


@functools.cache
def site_built_on(release):
    """Unoptimised, and with no debug paths: so ccache compiles the server once for all releases."""
    folder = BUILD / f"python-{release}" / "plain"
    tools = Path(sys.executable).parent
    env = {**os.environ, "PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"}
    run = functools.partial(subprocess.run, env=env, cwd=ROOT, check=True)
    if not (folder / "build.ninja").exists():
        machine = folder.with_suffix(".ini")
        machine.write_text(f"[binaries]\npython = '{python_of(release)}'\n")
        places = [f"-Dpython.{kind}libdir={folder / 'site'}" for kind in ("plat", "pure")]
        run(["meson", "setup", folder, "--buildtype=plain", f"--native-file={machine}", *places])
    run(["meson", "install", "--quiet", "-C", folder])
    return folder / "site"


@pytest.fixture
def profiled(spawn, built_on, run_on):
    def start(source):
        words = ("-m", "liveflame", "run", "--port", "0", spawn.script(with_loop(source)))
        env = {"PYTHONPATH": site_built_on(built_on), "PYTHON_GIL": None}
        child = spawn.command(python_of(run_on), *words, env=env)
        child.expect("ready")
        status = child.status()
        assert (status["layout_note"], status["tasks_note"]) == (None, None)
        return child

    return start


def functions(item):
    return [short(frame["function"]) for frame in item["stack"]]


def finding_of(child, kind):
    return wait_until(lambda: [each for each in findings(child) if each["kind"] == kind])[0]


def test_the_tasks_are_listed_and_a_blocked_loop_is_found(profiled):
    child = profiled("""
        def block():
            print("ready")
            input()

        async def leave_a_task():
            global left
            left = asyncio.create_task(forever(), name="of an ended thread")
            await settle()

        async def main():
            asyncio.current_task().set_name("main")
            tasks = [asyncio.create_task(forever(), name=f"parked {n}") for n in range(4)]
            await settle()
            block()

        thread = threading.Thread(target=new_loop().run_until_complete, args=(leave_a_task(),))
        thread.start()
        thread.join()
        run(main())
    """)
    tasks = by_name(child)
    parked = [f"parked {n}" for n in range(4)]
    assert sorted(tasks) == ["main", "of an ended thread", *parked]
    for name in parked:
        task = tasks[name]
        assert (task["state"], task["thread"]) == ("suspended", child.pid)
        assert functions(task) == ["forever"]
    assert tasks["main"]["state"] == "running"
    assert "block" in functions(finding_of(child, "loop_blocked"))


def test_a_deadlock_is_found_and_no_blocked_loop_is_invented(profiled):
    child = profiled("""
        import contextvars

        def recurse(depth):
            return depth and recurse(depth - 1)

        def cross(first, second):
            with first:
                barrier.wait()
                with second:
                    pass

        async def wait_outside_a_loop():
            print("ready")
            input()

        barrier, locks = threading.Barrier(2), (threading.Lock(), threading.RLock())
        for pair in (locks, locks[::-1]):
            threading.Thread(target=cross, args=pair, daemon=True).start()
        recurse(900)  # some releases keep a spare chunk of frames where others keep the loop
        contextvars.copy_context().run(wait_outside_a_loop().send, None)
    """)
    assert finding_of(child, "deadlock")["certain"]
    assert [each["kind"] for each in findings(child)] == ["deadlock"]


def test_the_holder_of_the_gil_is_named(profiled, run_on):
    child = profiled("""
        import ctypes

        def hold_gil():
            ctypes.PyDLL(None).pause()

        print("ready")
        threading.Thread(target=hold_gil, name="holder", daemon=True).start()
        while True:
            time.sleep(0.001)
    """)

    def holders():
        return [
            (each["name"], each["holds_gil"])
            for each in child.threads()
            if "hold_gil" in functions(each)
        ]

    has_gil = not run_on.endswith("t")
    wait_until(lambda: holders() == [("holder", has_gil)])
    if has_gil:
        assert "hold_gil" in functions(finding_of(child, "gil_held"))
