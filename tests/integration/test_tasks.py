"""Which of asyncio's tasks there are, where they are, and who awaits them."""

import sys
import time

import pytest

from harness import WORKLOADS, wait_until
from loops import by_name, listing, on_both_loops, short, with_loop
from profiles import functions_of

# What the interpreter itself says of every task, and then a step that lasts until the test is over.
REPORT = """
        import gc

        def chain_of(link):
            frames = []
            while link is not None:
                kind = next((k for k in ("cr", "gi", "ag") if hasattr(link, k + "_frame")), None)
                if kind:
                    frame = getattr(link, kind + "_frame")
                    frames.append([frame.f_code.co_name, frame.f_lineno])
                    link = getattr(link, kind + ("_yieldfrom" if kind == "gi" else "_await"))
                else:
                    inner = (o for o in gc.get_referents(link) if type(o).__name__ in DRIVEN)
                    link = next(inner, None)
            return frames

        DRIVEN = ("coroutine", "async_generator", "async_generator_asend")

        def report(*loops):
            # From 3.14 all_tasks() leaves out those written in Python.
            finders = asyncio.all_tasks, getattr(asyncio.tasks, "_py_all_tasks", asyncio.all_tasks)
            tasks = {task for each in loops for find in finders for task in find(each)}
            print(json.dumps({t.get_name(): [id(t), chain_of(t.get_coro())] for t in tasks}))
            input()
"""


def lines_of(task):
    return [[short(frame["function"]), frame["line"]] for frame in task["stack"]]


def stopped_in_report(child):
    truth = child.read_json()
    wait_until(lambda: all(row["state"] != "running" for row in child.threads()))
    return truth


@on_both_loops
@pytest.mark.parametrize("paused", ["off", "on"])
def test_the_list_and_its_chains_are_the_interpreters_own(spawn, loop, paused):
    program = with_loop(
        REPORT
        + """
        import contextlib, types

        async def nested(depth):
            if depth:
                await nested(depth - 1)
            await asyncio.sleep(1000)

        @types.coroutine
        def delegating():
            yield from nested(1)

        class Awaitable:
            def __await__(self):
                return (yield from delegating())

        class Wrapping:
            def __await__(self):
                return forever().__await__()

        class Looping:
            def __await__(self):
                for future in (f for f in [loop.create_future()]):
                    future._asyncio_future_blocking = True
                    yield future

        async def awaiting(awaitable):
            await awaitable

        async def rows():
            yield 1
            try:
                await nested(0)
            finally:
                await forever()

        async def streaming():
            async for _ in rows():
                pass

        @contextlib.asynccontextmanager
        async def resource():
            try:
                yield
            finally:
                await forever()

        async def failing():
            async with resource():
                raise ValueError

        class Subclass(asyncio.Task):
            __slots__ = ("more",)

        class Hashed(asyncio.Task):
            def __hash__(self):
                return 7

        def on_other_thread(started):
            other = new_loop()
            kept.append(other.create_task(nested(2), name="elsewhere"))
            other.call_soon(started.put, other)
            other.run_forever()

        async def main():
            import queue
            coroutines = {
                "deep": nested(100), "generators": awaiting(Awaitable()),
                "wrapper": awaiting(Wrapping()), "plain yield": awaiting(Looping()),
                "async for": streaming(), "athrow": failing(), "日本語 <b>\\n": forever(),
                "long" * 40: forever(), "finished": asyncio.sleep(0), "cancelled": forever(),
            }
            kept.extend(asyncio.create_task(c, name=name) for name, c in coroutines.items())
            kept[-1].cancel()
            kept.append(Subclass(nested(1), name="subclass"))
            kept.append(Hashed(nested(1), name="hashed"))
            kept.append(asyncio.tasks._PyTask(nested(1), name="in Python"))
            kept.append(asyncio.tasks._PyTask(asyncio.sleep(0), name="finished in Python"))
            if sys.version_info >= (3, 10):
                generator = rows()
                await generator.__anext__()
                kept.append(asyncio.create_task(awaiting(anext(generator, 0)), name="anext"))
            started = queue.Queue()
            threading.Thread(target=on_other_thread, args=(started,), daemon=True).start()
            other = started.get()
            await settle()
            kept.append(asyncio.create_task(forever()))
            await settle()
            asyncio.current_task().set_name("main")
            report(loop, other)

        kept = []
        run(main())
        """
    )
    child = spawn.profiled(program, loop, options=[f"--paused={paused}"])
    truth = stopped_in_report(child)
    tasks = by_name(child)
    assert {name: task["id"] for name, task in tasks.items()} == {n: t[0] for n, t in truth.items()}
    assert len(tasks) >= 14
    main = tasks.pop("main")
    assert (main["state"], functions_of(main)) == ("running", ["main", "report"])
    assert {name: lines_of(task) for name, task in tasks.items()} == {n: truth[n][1] for n in tasks}
    assert {(task["kind"], task["state"]) for task in tasks.values()} == {("asyncio", "suspended")}
    threads = {row["id"] for row in child.threads()}
    assert {tasks.pop("elsewhere")["thread"]} == threads - {child.pid}
    assert {task["thread"] for task in tasks.values()} == {child.pid}


def test_states_names_and_since(spawn):
    program = with_loop("""
        async def stages(first):
            await first
            await forever()

        async def polite():
            while True:
                await asyncio.sleep(0)

        async def main():
            woken, later = loop.create_future(), loop.create_future()
            kept = [asyncio.create_task(stages(woken), name="woken"),
                    asyncio.create_task(stages(later), name="later"),
                    asyncio.create_task(polite(), name="polite"),
                    asyncio.create_task(forever())]
            await settle()
            woken.set_result(None)
            kept.append(asyncio.create_task(forever(), name="new"))
            print("held")
            input()
            later.set_result(None)
            kept[2].set_name("renamed")
            await settle()
            print("held")
            input()

        run(main())
    """)
    started = time.time()
    child = spawn.profiled(program)
    child.expect("held")
    before = by_name(child)
    (unnamed,) = (name for name in before if name.startswith("Task-") and name != "Task-1")
    assert {name: task["state"] for name, task in before.items()} == {
        "Task-1": "running",
        unnamed: "suspended",
        "later": "suspended",
        "woken": "ready",
        "polite": "ready",
        "new": "ready",
    }
    assert functions_of(before["new"]) == ["forever"]
    moved = time.time()
    assert all(started < task["since"] < moved for task in before.values())
    child.send()
    child.expect("held")
    after = by_name(child)
    assert after["renamed"]["id"] == before["polite"]["id"]
    assert functions_of(after["later"]) == ["stages", "forever"]
    assert after["later"]["since"] > moved
    assert after[unnamed] == before[unnamed]


@on_both_loops
def test_who_awaits_whom(spawn, loop):
    program = with_loop("""
        def child(name):
            kept.append(asyncio.create_task(forever(), name=name))
            return kept[-1]

        async def awaiting(make):
            await make()

        async def in_group(name, stay):
            async with asyncio.TaskGroup() as group:
                group.create_task(forever(), name=name)
                if stay:
                    await forever()

        def logged(task):
            task.add_done_callback(lambda _: None)
            task.add_done_callback(set().discard)
            return task

        async def main():
            shared = child("shared")
            parents = {
                "await": lambda: child("of await"),
                "logged": lambda: logged(child("of logged")),
                "gather": lambda: asyncio.gather(
                    child("of gather"), asyncio.gather(child("of gather 2"))
                ),
                "wait_for": lambda: asyncio.wait_for(child("of wait_for"), 1000),
                "wait": lambda: asyncio.wait([child("of wait")]),
                "shield": lambda: asyncio.shield(child("of shield")),
                "gave up": lambda: give_up(child("abandoned")),
                "one": lambda: shared,
                "other": lambda: asyncio.gather(shared),
            }
            if sys.version_info >= (3, 11):
                parents["group"] = lambda: in_group("of group", False)
                parents["block"] = lambda: in_group("of block", True)
            kept.extend(asyncio.create_task(awaiting(f), name=name) for name, f in parents.items())
            kept.append(asyncio.tasks._PyTask(awaiting(lambda: child("of python")), name="python"))
            child("alone")
            await settle()
            await asyncio.sleep(0.01)
            await settle()
            print("held")
            input()

        async def give_up(task):
            await asyncio.wait([task], timeout=0.001)
            await forever()

        kept = []
        run(main())
    """)
    child = spawn.profiled(program, loop)
    child.expect("held")
    tasks = by_name(child)
    names = {task["id"]: name for name, task in tasks.items()}
    waiters = {n: {names[each] for each in t["awaited_by"]} for n, t in tasks.items()}
    expected = {name: {name.split()[1]} for name in tasks if name.startswith("of ")}
    assert len(expected) == (10 if sys.version_info >= (3, 11) else 8)
    assert {n: w for n, w in waiters.items() if w} == {**expected, "shared": {"one", "other"}}
    assert [tasks[name]["awaits"] for name in ("gather", "one", "other", "alone")] == [2, 1, 1, 0]
    assert set(by_name(child, awaited_by=tasks["gather"]["id"])) == {"of gather", "of gather 2"}
    assert set(by_name(child, awaited_by=tasks["other"]["id"])) == {"shared"}
    assert by_name(child, id=tasks["alone"]["id"]) == {"alone": tasks["alone"]}


@pytest.mark.skipif(sys.version_info < (3, 12), reason="eager tasks came with Python 3.12")
def test_eager_tasks(spawn):
    program = with_loop("""
        async def first_step():
            print("held")
            input()

        async def main():
            asyncio.current_task().set_name("main")
            kept = asyncio.Task(forever(), loop=loop, name="waiting", eager_start=True)
            done = asyncio.Task(nothing(), loop=loop, eager_start=True)
            await asyncio.Task(first_step(), loop=loop, name="eager", eager_start=True)

        async def nothing():
            pass

        run(main())
    """)
    child = spawn.profiled(program)
    child.expect("held")
    wait_until(lambda: child.threads()[0]["state"] != "running")
    assert {name: (t["state"], functions_of(t)) for name, t in by_name(child).items()} == {
        "main": ("running", ["main", "first_step"]),
        "eager": ("running", ["first_step"]),
        "waiting": ("suspended", ["forever"]),
    }


def test_tasks_older_than_the_profiler(spawn):
    program = with_loop("""
        def on_a_thread_that_ends():
            kept.append(loop.create_task(forever(), name="orphan"))

        async def main():
            kept.append(asyncio.create_task(forever(), name="old"))
            thread = threading.Thread(target=on_a_thread_that_ends)
            thread.start()
            thread.join()
            await settle()
            import liveflame
            liveflame.serve(port=0)
            await forever()

        kept = []
        run(main())
    """)
    child = spawn.plain(program)
    assert set(by_name(child)) == {"Task-1", "old", "orphan"}
    wait_until(lambda: sum(child.folded(mode="tasks").values()) > 300_000)


def test_ten_thousand_tasks_are_listed_exactly(spawn):
    child = spawn.profiled(WORKLOADS / "tasks.py", 1000)
    wait_until(lambda: 10_000 in (g["suspended"] for g in listing(child, limit=0)["groups"]))
    reply = listing(child, limit=20_000)
    assert (reply["total"], reply["omitted"], reply["next_offset"]) == (10_003, 0, None)
    names = [task["name"] for task in reply["tasks"]]
    assert sorted(names) == sorted(
        ["Task-1", "request", "blocker"] + [f"client-{n}" for n in range(10_000)]
    )
    parked = reply["groups"][0]
    assert functions_of(parked) == ["connection", "wait"]
    assert sum(group["count"] for group in reply["groups"]) == 10_003

    page = listing(child, offset=9_000, limit=500)
    assert ([task["name"] for task in page["tasks"]], page["next_offset"]) == (
        names[9_000:9_500],
        9_500,
    )
    assert listing(child, group=parked["id"], limit=0)["total"] == 10_000
    assert set(by_name(child, name="ENT-999")) == {
        "client-999",
        *(f"client-999{n}" for n in range(10)),
    }
    assert listing(child, name="nobody") == {
        **page,
        "total": 0,
        "groups": [],
        "tasks": [],
        "next_offset": None,
    }


@pytest.mark.once
@pytest.mark.parametrize(("memory", "all_fit"), [("64MiB", True), ("8MiB", False)])
@pytest.mark.slow
def test_a_hundred_thousand_tasks_stay_under_the_limit(spawn, memory, all_fit):
    child = spawn.profiled(
        WORKLOADS / "tasks.py", 1000, 100_000, options=["--profiler-memory", memory]
    )

    def counted():
        reply = listing(child, limit=10)
        return reply["total"] + reply["omitted"] == 100_003 and reply

    reply = wait_until(counted, timeout=100, interval=0.5)
    status = child.status()
    assert status["memory_bytes"] <= status["memory_limit_bytes"]
    assert (reply["omitted"] == 0, status["tasks_note"] is None) == (all_fit, all_fit)
    assert ("[overflow]",) not in child.folded(mode="tasks")
    assert reply["total"] > 1_000 and len(reply["tasks"]) == 10


def test_nothing_is_patched_or_kept_alive(spawn):
    program = """
        import asyncio, gc, sys, weakref, liveflame

        def attributes():
            places = [asyncio, asyncio.tasks, asyncio.Task, asyncio.Handle, asyncio.BaseEventLoop]
            return [dict(vars(place)) for place in places], sys.getprofile(), sys.gettrace()

        async def main():
            before = attributes()
            future = asyncio.get_running_loop().create_future()
            task = asyncio.create_task(asyncio.wait([future]))
            await asyncio.sleep(0)
            references = sys.getrefcount(task), sys.getrefcount(future)
            liveflame.start()
            while b"_wait " not in liveflame.export("folded", mode="tasks"):
                await asyncio.sleep(0.01)
            assert references == (sys.getrefcount(task), sys.getrefcount(future))
            assert before == attributes()
            future.set_result(None)
            await task
            await asyncio.sleep(0)
            gone = weakref.ref(task)
            del task
            assert gone() is None

        gc.disable()
        asyncio.run(main())
    """
    spawn.plain(program).finish()


@pytest.mark.skipif(sys.version_info < (3, 13), reason="needs interpreters that asyncio is safe in")
def test_tasks_of_a_subinterpreter(spawn):
    program = """
        import _interpreters

        _interpreters.run_string(_interpreters.create(), '''if True:
            import asyncio

            async def inside():
                asyncio.current_task().set_name("inside")
                await asyncio.sleep(1000)

            asyncio.run(inside())
        ''')
    """
    child = spawn.profiled(program)

    def chains():
        return {name: functions_of(task) for name, task in by_name(child).items()}

    wait_until(lambda: chains() == {"inside": ["inside", "sleep"]})
