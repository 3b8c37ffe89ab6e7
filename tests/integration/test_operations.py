"""Operations: their counts, each slow call's own profile, and the finding while one still runs."""

import importlib.util
import textwrap
import time

import pytest

from calls import counts, labels_under, line_of, operations, slow_findings, wait_for_counts
from harness import function_of, wait_until, weight_under
from profiles import functions_of, with_burn

HAS_GEVENT = importlib.util.find_spec("gevent")


def test_every_call_is_counted_and_timed(spawn):
    child = spawn.profiled("""
        import asyncio, json, threading, time
        from liveflame import operation

        @operation("function")
        def function(): pass

        @operation("coroutine")
        async def coroutine(): await asyncio.sleep(0)

        @operation("generator")
        def generator(): yield from range(3)

        @operation("async generator")
        async def async_generator(): yield

        async def main():
            await asyncio.gather(*(coroutine() for _ in range(300)))
            async for _ in async_generator():
                pass

        threads = [threading.Thread(target=lambda: [function() for _ in range(25000)])
                   for _ in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        asyncio.run(main())
        list(generator())
        try:
            with operation("failing"):
                raise KeyError
        except KeyError:
            pass

        bounds = []
        for pause in [0.002] * 19 + [0.05]:
            before = time.monotonic()
            with operation("timed"):
                began = time.monotonic()
                time.sleep(pause)
                inside = time.monotonic() - began
            bounds.append([inside, time.monotonic() - before])
        print(json.dumps(bounds))
        input()
    """)
    least, most = (sorted(column) for column in zip(*child.read_json()))
    assert counts(child) == {
        "function": 100000,
        "coroutine": 300,
        "generator": 1,
        "async generator": 1,
        "failing": 1,
        "timed": 20,
    }
    row = operations(child)["timed"]
    assert least[9] * 0.96 <= row["p50"] <= most[9] * 1.04
    assert least[19] * 0.96 <= row["p99"] <= most[19] * 1.04
    assert len(row["slowest"]) == 5
    assert least[19] * 0.99 <= row["slowest"][0]["seconds"] <= most[19] + 1e-5
    assert {call["pid"] for call in row["slowest"]} == {child.pid}


def test_closing_an_abandoned_coroutine_does_not_end_another_call_of_it(spawn):
    child = spawn.profiled("""
        import asyncio, contextvars
        from liveflame import operation

        @operation("job")
        async def job(action):
            action()
            await asyncio.sleep(0)

        def after_closing():
            print("closed")
            input()

        def close_and_wait():
            abandoned.close()
            after_closing()

        abandoned, context = job(int), contextvars.Context()
        context.run(abandoned.send, None)
        asyncio.run(job(close_and_wait))
    """)
    child.expect("closed")
    assert labels_under(child, "after_closing") == [{"operation": "job"}]


def test_calls_are_counted_only_while_sampling_and_until_a_reset(spawn):
    child = spawn.profiled("""
        from liveflame import operation

        while True:
            with operation(input()):
                pass
            print("done")
    """)

    def call(name):
        child.send(name)
        child.expect("done")

    call("first")
    child.post("api/v1/stop").ok()
    call("stopped")
    child.post("api/v1/start").ok()
    call("second")
    assert counts(child) == {"first": 1, "second": 1}
    gone = operations(child)["first"]["slowest"][0]["id"]
    child.post("api/v1/reset").ok()
    assert operations(child) == {}
    assert child.get("api/v1/profile", operation_id=gone).status == 404


# A slow call computes, and then waits until the test has seen it do so. Fast ones go on beside it.
SLOW_CALL = with_burn("""
    import asyncio, contextvars, os, select, sys, threading
    from liveflame import operation

    def slow_work(): burn(0.08)
    def fast_work(): burn(0.0005)
""")
IN_THREADS = """
    def slow_wait(): input()

    def crowd():
        while True:
            with operation("job"):
                fast_work()
            time.sleep(0.002)

    threading.Thread(target=crowd, daemon=True).start()
    with operation("job"):
        with operation("part"):
            slow_work()
        slow_wait()
    print("done")
    input()
"""
IN_ASYNCIO = """
    async def slow_wait():
        ready = asyncio.Event()
        asyncio.get_running_loop().add_reader(0, ready.set)
        await ready.wait()
        asyncio.get_running_loop().remove_reader(0)

    async def main():
        async def crowd():
            while True:
                with operation("job"):
                    fast_work()
                    await asyncio.sleep(0)
                await asyncio.sleep(0.002)

        others = asyncio.ensure_future(crowd())
        with operation("job"):
            with operation("part"):
                slow_work()
            await WAIT
        print("done")
        await others

    asyncio.run(main())
"""
IN_POOL = IN_ASYNCIO.replace(
    "    asyncio.run(",
    """
    def slow_wait(): input()

    def in_pool():
        run = contextvars.copy_context().run
        return asyncio.get_running_loop().run_in_executor(None, run, slow_wait)

    asyncio.run(""",
)
IN_GEVENT = """
    import gevent.socket

    def slow_wait(): gevent.socket.wait_read(0)

    def crowd():
        while True:
            with operation("job"):
                fast_work()
                gevent.sleep(0)
            gevent.sleep(0.002)

    def slow():
        with operation("job"):
            with operation("part"):
                slow_work()
            slow_wait()
        print("done")

    gevent.joinall([gevent.spawn(crowd), gevent.spawn(slow)])
"""
HAS_TO_THREAD = hasattr(__import__("asyncio"), "to_thread")


@pytest.mark.parametrize(
    "program",
    [
        pytest.param(IN_THREADS, id="thread"),
        pytest.param(IN_ASYNCIO.replace("WAIT", "slow_wait()"), id="task"),
        pytest.param(IN_ASYNCIO.replace("WAIT", "asyncio.gather(slow_wait())"), id="child task"),
        pytest.param(IN_POOL.replace("WAIT", "in_pool()"), id="executor", marks=pytest.mark.slow),
        pytest.param(
            IN_POOL.replace("WAIT", "asyncio.to_thread(slow_wait)"),
            id="to_thread",
            marks=pytest.mark.skipif(not HAS_TO_THREAD, reason="to_thread came in 3.9"),
        ),
        pytest.param(
            IN_GEVENT,
            id="gevent",
            marks=pytest.mark.skipif(not HAS_GEVENT, reason="gevent has no wheel here"),
        ),
    ],
)
def test_a_slow_call_is_found_while_it_waits_and_keeps_its_own_samples(spawn, program):
    child = spawn.profiled(SLOW_CALL + textwrap.dedent(program), options=["--slow-after=150ms"])

    def waiting():
        findings = child.get("api/v1/findings").ok().json()["findings"]
        slow = (each for each in findings if each["kind"] == "slow_operation")
        return next((each for each in slow if "slow_wait" in functions_of(each)), None)

    def own(mode):
        return child.folded(operation_id=finding["operation_id"], mode=mode)

    finding = wait_until(waiting)
    assert (finding["operation"], finding["ongoing"], finding["pid"]) == ("job", True, child.pid)
    wait_until(lambda: weight_under(own("wall"), "slow_wait") > 100_000)
    child.send()
    child.expect("done")

    call = operations(child)["job"]["slowest"][0]
    assert (call["id"], call["ongoing"]) == (finding["operation_id"], False)
    assert not waiting()["ongoing"]
    assert waiting()["seconds"] == pytest.approx(call["seconds"], abs=1e-3)
    assert weight_under(own("cpu"), "slow_work") > 0
    wall = own("wall")
    assert not weight_under(wall, "crowd")
    assert sum(wall.values()) / 1e6 >= call["seconds"] - 1e-3
    (part,) = operations(child)["part"]["slowest"]
    of_part = child.folded(operation_id=part["id"], mode="wall")
    assert weight_under(of_part, "slow_work") and not weight_under(of_part, "slow_wait")


@pytest.mark.once
@pytest.mark.parametrize(
    "wait",
    [
        "anyio.to_thread.run_sync(slow_wait)",
        "asyncio.wait([in_pool()])",
        "asyncio.wait([asyncio.ensure_future(anyio.to_thread.run_sync(slow_wait))])",
    ],
    ids=["anyio", "wait", "child in anyio"],
)
def test_a_wait_for_the_calls_own_thread_counts_once(spawn, wait):
    program = "import anyio.to_thread\n" + textwrap.dedent(IN_POOL.replace("WAIT", wait))
    child = spawn.profiled(SLOW_CALL + program)

    def slowest():
        calls = operations(child).get("job", {}).get("slowest")
        return calls and (calls[0], child.folded(operation_id=calls[0]["id"], mode="wall"))

    wait_until(lambda: (found := slowest()) and weight_under(found[1], "slow_wait") > 600_000)
    child.send()
    child.expect("done")
    wait_until(lambda: not slowest()[0]["ongoing"])
    call, wall = slowest()
    twice = sum(wall.values()) - call["seconds"] * 1e6
    assert twice < weight_under(wall, "slow_wait") / 2


def test_a_call_that_began_before_the_profiler_is_found_on_its_line(spawn):
    program = """
        import asyncio, socket, threading
        import liveflame

        ours, theirs = socket.socketpair()
        begun = threading.Semaphore(0)

        @liveflame.operation("receive")
        def receive():
            begun.release()
            ours.recv(1)

        @liveflame.operation("spin")
        def spin():
            begun.release()
            while True: abs(0)

        @liveflame.operation("await")
        async def await_it():
            begun.release()
            await asyncio.Future()

        for target in (receive, spin, lambda: asyncio.run(await_it())):
            threading.Thread(target=target, daemon=True).start()
            begun.acquire()
        liveflame.serve(port=0, slow_after="50ms")
        input()
    """
    child = spawn.plain(program)
    for name, text in [("receive", "ours.recv"), ("spin", "while True"), ("await", "Future()")]:
        line = line_of(program, text)

        def found(name=name, line=line):
            finding = slow_findings(child).get(name)
            return (
                finding and line in [frame["line"] for frame in finding["stack"][-1:]] and finding
            )

        finding = wait_until(found)
        assert finding["ongoing"]
        assert f'"{name}"' in finding["summary"] and f".py:{line}" in finding["summary"]


@pytest.mark.slow
@pytest.mark.once
def test_a_finding_that_ends_blames_the_long_wait_and_not_a_brief_one_after_it(spawn):
    child = spawn.profiled(
        """
        from liveflame import operation

        def long_wait(): input()
        def brief_wait(): input()

        with operation("job"):
            long_wait()
            print("moved")
            brief_wait()
        print("done")
        input()
        """,
        options=["--slow-after=50ms"],
    )
    wait_until(lambda: slow_findings(child).get("job", {}).get("seconds", 0) > 0.8)
    began = time.monotonic()
    before = slow_findings(child)["job"]
    child.send()
    child.expect("moved")
    child.threads()
    child.send()
    child.expect("done")
    was_brief = time.monotonic() - began < 0.15
    after = slow_findings(child)["job"]
    assert "long_wait" in functions_of(before) and not after["ongoing"]
    assert after["stack"] == before["stack"] or not was_brief


@pytest.mark.slow
@pytest.mark.once
def test_a_slow_call_is_found_with_the_least_memory_and_the_most_names(spawn):
    child = spawn.profiled(
        """
        from liveflame import label, operation

        def wait(): input()

        with operation("job"):
            for number in range(2000):
                with operation(f"{number:200}"), label(**{f"key{number % 64}": f"{number:200}"}):
                    pass
        print("full")
        input()
        with operation("job"):
            wait()
        """,
        options=["--slow-after=50ms", "--profiler-memory=8MiB"],
    )
    child.expect("full")
    wait_until(lambda: sum(counts(child).values()) == 2001)
    child.send()
    wait_until(lambda: "wait" in functions_of(slow_findings(child).get("job", {"stack": []})))
    status = child.status()
    assert status["memory_bytes"] <= status["memory_limit_bytes"]


@pytest.mark.slow
def test_a_crowd_of_calls_is_counted_exactly_through_forks(spawn):
    child = spawn.profiled(
        """
        import asyncio, os, threading, warnings
        import liveflame
        from liveflame import label, operation

        warnings.simplefilter("ignore")

        @operation("task")
        async def task(number, gate):
            with label(number=number), operation(f"step {number % 20}"):
                await gate.wait()

        async def crowd():
            gate = asyncio.Event()
            tasks = asyncio.gather(*(task(number, gate) for number in range(10_000)))
            await asyncio.sleep(0.1)
            gate.set()
            await tasks

        def fork():
            with operation("fork"):
                pid = os.fork()
            if not pid:
                with label(child=1):
                    os._exit(0)
            assert os.waitpid(pid, 0)[1] == 0

        thread = threading.Thread(target=asyncio.run, args=(crowd(),))
        thread.start()
        for turn in range(6):
            fork()
            liveflame.start(hz=1000 - turn)
        thread.join()
        print("done")
        input()
        """,
        options=["--slow-after=50ms"],
    )
    child.expect("done", 90)
    steps = {f"step {number}": 500 for number in range(20)}
    wait_for_counts(child, {"task": 10_000, "fork": 6, **steps})
    rows = operations(child).values()
    assert all(len(row["slowest"]) == 5 for row in rows)
    wait_until(lambda: not any(finding["ongoing"] for finding in slow_findings(child).values()))
    rows = operations(child).values()
    assert not any(call["ongoing"] for row in rows for call in row["slowest"])


def test_forked_workers_count_their_own_calls_on_the_parents_page(spawn):
    child = spawn.profiled(
        """
        import os, threading
        from liveflame import label, operation

        def stuck(): threading.Event().wait()

        def work(times):
            for _ in range(times):
                with operation("job"):
                    pass

        work(5)
        with operation("forking"), label(tenant="acme"):
            pid = os.fork()
        if pid == 0:
            print(os.getpid())
            input()
            work(7)
            with operation("stuck"):
                stuck()
        os.wait()
        """,
        options=["--slow-after=50ms"],
    )
    worker = child.read_json()
    wait_until(lambda: child.folded(mode="wall", pid=worker))
    child.send()
    wait_for_counts(child, {"job": 12, "forking": 1})
    assert counts(child, pid=worker) == {"job": 7}
    wait_until(lambda: "stuck" in functions_of(slow_findings(child).get("stuck", {"stack": []})))
    finding = slow_findings(child)["stuck"]
    assert finding["pid"] == worker

    def waits():
        stacks = child.folded(operation_id=finding["operation_id"], mode="wall")
        return any("stuck" in map(function_of, stack) for stack in stacks)

    wait_until(waits)
