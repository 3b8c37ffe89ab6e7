"""Trio's tasks, and blocked loops under Trio, Twisted and eventlet; but not in a notebook's cell,
in uvicorn's start or on a starved machine."""

import json

import pytest

from harness import wait_until, weight_under
from loops import by_name, findings, with_loop
from profiles import functions_of


def blocked(child):
    return [finding for finding in findings(child) if finding["kind"] == "loop_blocked"]


def test_the_tasks_of_trio_are_listed_under_their_nursery(spawn):
    child = spawn.profiled(
        """
        import trio

        async def waiter():
            await trio.sleep_forever()

        async def main():
            async with trio.open_nursery() as nursery:
                nursery.start_soon(waiter, name="waiter")
                print("ready")

        trio.run(main)
        """
    )
    child.expect("ready")
    wait_until(lambda: by_name(child).get("waiter", {}).get("state") == "suspended")
    task = by_name(child)["waiter"]
    assert (task["kind"], functions_of(task)[:2]) == ("trio", ["waiter", "sleep_forever"])
    assert task["thread"] == child.pid

    def nested():
        stacks = child.folded(mode="tasks", nest="true")
        under_main = {s: w for s, w in stacks.items() if any(f.startswith("main ") for f in s)}
        return weight_under(under_main, "waiter")

    wait_until(nested)


# Each runs short steps for a while, which add up to far more than a long one, and then hangs.
STEPS = """
    def short():
        burn(0.001)
        time.sleep(0.001)

    def hog():
        print("hanging")
        input()
"""
COMPUTING_HOG = """
    def hog():
        print("hanging")
        while True:
            pass
"""
LOOPS = {
    "trio": """
    import trio

    async def main():
        for _ in range(150):
            short()
            await trio.sleep(0)
        await trio.sleep(0.2)
        hog()

    trio.run(main)
    """,
    "twisted": """
    from twisted.internet import reactor

    def step(left):
        short()
        reactor.callLater(*((0, step, left - 1) if left else (0.2, hog)))

    reactor.callLater(0, step, 150)
    reactor.run()
    """,
    "twisted-computing": f"""
    from twisted.internet import reactor
    {COMPUTING_HOG}
    def step(left):
        burn(0.004)
        reactor.callLater(0, *((step, left - 1) if left else (hog,)))

    reactor.callLater(0, step, 80)
    reactor.run()
    """,
    "twisted-computing-on-a-socket": f"""
    import socket
    from twisted.internet import protocol, reactor
    {COMPUTING_HOG}
    class Echo(protocol.Protocol):
        def dataReceived(self, data):
            burn(0.004)
            ours.send(bytes([data[0] - 1])) if data[0] else hog()

    ours, theirs = socket.socketpair()
    factory = protocol.Factory.forProtocol(Echo)
    reactor.adoptStreamConnection(theirs.fileno(), socket.AF_UNIX, factory)
    reactor.callLater(1000, print, "a timeout")
    ours.send(bytes([80]))
    reactor.run()
    """,
    "eventlet": """
    import warnings
    warnings.simplefilter("ignore")
    import eventlet

    def main():
        for _ in range(150):
            short()
            eventlet.sleep(0)
        eventlet.sleep(0.2)
        hog()

    eventlet.spawn(main).wait()
    """,
}


@pytest.mark.once
@pytest.mark.slow
@pytest.mark.parametrize("loop", LOOPS)
def test_a_long_step_blocks_the_loop_and_short_ones_do_not(spawn, loop):
    child = spawn.profiled(with_loop(STEPS + LOOPS[loop]))
    child.expect("hanging")
    wait_until(lambda: [finding for finding in blocked(child) if finding["ongoing"]])
    assert [functions_of(finding)[-1] for finding in blocked(child)] == ["hog"]


@pytest.mark.once
@pytest.mark.slow
def test_a_loop_that_only_lacks_a_cpu_is_not_blocked(spawn):
    """Its steps take 20 ms of CPU time each, and many times as long beside their rival. That is in
    the same session, since the scheduler may weigh sessions alike whatever their niceness."""
    child = spawn.profiled(
        with_loop(
            """
            import os, subprocess

            async def main():
                os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
                spin = ["sh", "-c", "while :; do :; done"]
                rival = await loop.run_in_executor(None, subprocess.Popen, spin)
                os.sched_setaffinity(rival.pid, os.sched_getaffinity(0))
                os.nice(12)
                long_steps = 0
                while long_steps < 2:
                    began = time.monotonic()
                    burn(0.02)
                    long_steps += time.monotonic() - began > 0.2
                    await asyncio.sleep(0)
                rival.kill()
                print("starved")
                await forever()

            run(main())
            """
        )
    )
    child.expect("starved", timeout=60)
    assert blocked(child) == []


@pytest.mark.once
@pytest.mark.slow
@pytest.mark.alone
def test_a_loop_that_has_woken_and_gets_no_cpu_is_not_blocked(spawn):
    """Its clock stands still, as it did while it slept. The rival runs at real-time priority."""
    child = spawn.profiled(
        with_loop(
            """
            import os, subprocess, sys

            RIVAL = '''if True:
                import os, time
                os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
                input("ready\\\\n")
                time.sleep(0.02)
                end = time.monotonic() + 0.4
                while time.monotonic() < end: pass'''

            async def main():
                command = sys.executable, "-I", "-S", "-c", RIVAL
                rival = subprocess.Popen(command, stdin=-1, stdout=-1, bufsize=0)
                assert await loop.run_in_executor(None, rival.stdout.readline)
                for pid in (0, rival.pid):
                    os.sched_setaffinity(pid, {min(os.sched_getaffinity(0))})
                began = time.monotonic()
                rival.stdin.write(b"\\n")
                time.sleep(0.04)
                print(time.monotonic() - began)
                await forever()

            run(main())
            """
        )
    )
    assert float(child.readline()) > 0.3
    assert blocked(child) == []


@pytest.mark.once
@pytest.mark.slow
def test_short_threads_that_lack_a_cpu_are_not_said_to_wait(spawn):
    """Each has exited before the sampler can ask the kernel how long it was queued."""
    child = spawn.profiled(
        with_loop(
            """
            import os, subprocess, threading

            def request():
                burn(0.02)
                queued.append(int(open("/proc/thread-self/schedstat").read().split()[1]) // 1000)

            os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
            rival, queued = subprocess.Popen(["sh", "-c", "while :; do :; done"]), []
            while sum(queued) < 700_000:
                thread = threading.Thread(target=request)
                thread.start()
                thread.join()
            rival.kill()
            print(sum(queued))
            input()
            """
        )
    )
    queued = int(child.readline())
    running = weight_under(child.folded(mode="wall", state="running"), "request")
    assert running - weight_under(child.folded(mode="cpu"), "request") > queued / 2


SLOW_TO_IMPORT = """
import time

time.sleep(0.5)

async def app(scope, receive, send):
    print("hanging")
    input()
"""


@pytest.mark.once
@pytest.mark.slow
def test_uvicorn_is_not_blocked_by_importing_the_application_but_by_its_lifespan(spawn):
    (spawn.directory / "shop.py").write_text(SLOW_TO_IMPORT)
    child = spawn.profiled(
        """
        import uvicorn

        uvicorn.run("shop:app", app_dir=".", port=0, log_level="critical")
        """
    )
    child.expect("hanging")
    wait_until(lambda: [finding for finding in blocked(child) if finding["ongoing"]])
    assert [functions_of(finding)[-1] for finding in blocked(child)] == ["app"]


NOTEBOOK = """
    import json
    from jupyter_client.manager import KernelManager

    manager = KernelManager(transport="ipc", ip="kernel")
    manager.start_kernel()
    client = manager.client()
    client.start_channels()
    client.wait_for_ready()
    for cell in json.loads(input()):
        show = lambda message: print(message["content"].get("text", ""), end="")
        reply = client.execute_interactive(cell, output_hook=show)
        assert reply["content"]["status"] == "ok", reply
    manager.shutdown_kernel(now=True)
"""


@pytest.mark.once
@pytest.mark.slow
def test_a_cell_does_not_block_the_kernel_but_a_task_of_its_does(spawn):
    cells = [
        "import asyncio, json, time, liveflame; liveflame.start()",
        "def compute():\n    while time.thread_time() < began + 0.4: pass",
        "began = time.thread_time(); compute()",
        "async def hog(): time.sleep(0.5)\nawait asyncio.create_task(hog())",
        "found = json.loads(liveflame.export('json', mode='all'))['findings']\n"
        "print('found', *(f['stack'][-1]['function'] for f in found if 'loop' in f['kind']))",
    ]
    child = spawn.plain(NOTEBOOK, env={"HOME": str(spawn.directory)})
    child.send(json.dumps(cells))
    assert child.wait(60) == 0, child.stderr
    assert child.stdout.splitlines()[-1] == "found hog"
