"""Greenlets, plain and under gevent."""

import textwrap

import pytest

from harness import parse_folded, wait_until
from loops import (
    GREENLET_ENV,
    by_name,
    listing,
    needs_gevent,
    seconds_by_chain,
    seconds_under,
    short,
)
from profiles import functions_of

IMPORTS = {
    "before": "import greenlet, liveflame\nserve = lambda: liveflame.serve(port=0)\n",
    "after": "import liveflame\nliveflame.serve(port=0)\nimport greenlet\nserve = lambda: None\n",
}


def start(spawn, source, prelude=""):
    return spawn.plain(prelude + textwrap.dedent(source), env=GREENLET_ENV)


@pytest.mark.parametrize("imported", IMPORTS)
def test_every_greenlet_is_listed_with_its_own_stack(spawn, imported):
    child = start(
        spawn,
        """
        import json, threading

        class Early(greenlet.greenlet):
            pass

        def park(depth):
            if depth:
                max([depth - 1], key=park)  # through C
            else:
                next(generator())

        def generator():
            greenlet.getcurrent().parent.switch()
            yield

        def make(name, depth=0, kind=greenlet.greenlet):
            made = kind(park)
            made.name = name
            made.switch(depth)
            kept.append(made)
            return made

        def stack_of(each):
            frames, frame = [], each.gr_frame
            while frame:
                frames.insert(0, [frame.f_code.co_name, frame.f_lineno])
                frame = frame.f_back
            return frames

        def on_thread(name, stay):
            make(name)
            started.release()
            if stay:
                threading.Event().wait()

        def holding():
            print(json.dumps({each.name: [id(each), stack_of(each)] for each in [main, *kept]}))
            input()

        kept, started, main = [], threading.Semaphore(0), greenlet.getcurrent()
        main.name = "main"
        make("old", 2)
        serve()
        make("deep", 60)
        make("subclass", 1, Early)
        late = type("Late", (Early,), {"__new__": lambda kind, run: Early.__new__(kind)})
        make("later subclass", 1, late)
        threading.Thread(target=on_thread, args=("elsewhere", True), daemon=True).start()
        started.acquire()
        ended = threading.Thread(target=on_thread, args=("of an ended thread", False))
        ended.start()
        ended.join()
        orphan = kept.pop()
        dead = greenlet.greenlet(int)
        dead.switch()
        make("dropped")
        kept.pop()
        unstarted = Early(park)
        holder = greenlet.greenlet(holding)
        holder.name = "holder"
        holder.switch()
        """,
        IMPORTS[imported],
    )
    truth = child.read_json()
    wait_until(lambda: all(row["state"] != "running" for row in child.threads()))
    wait_until(lambda: "of an ended thread" not in by_name(child))
    tasks = by_name(child)
    assert {task["kind"] for task in tasks.values()} == {"greenlet"}
    others = {name: tasks.pop(name) for name in set(tasks) - set(truth)}
    assert {name: (task["state"], functions_of(task)[-2:]) for name, task in others.items()} == {
        "holder": ("running", ["holding"]),
        "Early": ("ready", []),
        "greenlet": ("running", ["wait", "wait"]),  # the other thread's main one
    }
    assert {
        name: [task["id"], [[short(frame["function"]), frame["line"]] for frame in task["stack"]]]
        for name, task in tasks.items()
    } == truth
    assert {task["state"] for task in tasks.values()} == {"suspended"}
    assert tasks.pop("elsewhere")["thread"] == others["greenlet"]["thread"] != child.pid
    assert {task["thread"] for task in tasks.values()} == {child.pid}


def test_on_and_off_is_for_all_whichever_greenlet_asks(spawn):
    child = start(
        spawn,
        """
        import greenlet, json, random, time, liveflame

        def burn():
            end = time.thread_time() + random.uniform(0.0001, 0.0003)
            while time.thread_time() < end:
                pass

        def red():
            while True:
                burn()
                main.switch()

        def blue():
            while True:
                burn()
                main.switch()

        def turns(seconds):
            end = time.thread_time() + seconds
            while time.thread_time() < end:
                for each in workers:
                    each.switch()

        def export():
            return [liveflame.export("folded", mode=mode).decode() for mode in ("tasks", "cpu")]

        main = greenlet.getcurrent()
        workers = [greenlet.greenlet(run) for run in [red] * 15 + [blue] * 5]
        turns(0.01)
        liveflame.status()
        greenlet.greenlet(liveflame.start).switch(hz=500)
        began = time.monotonic()
        turns(1)
        elapsed = time.monotonic() - began
        greenlet.greenlet(liveflame.stop).switch()
        stopped = export()
        turns(0.1)
        assert export() == stopped
        print(json.dumps([elapsed, *stopped]))
        """,
    )
    elapsed, *profiles = child.read_json(100)
    child.finish()
    tasks, cpu = (seconds_by_chain(parse_folded(text)) for text in profiles)
    seen = [seconds_under(tasks, name) / elapsed for name in ("red", "blue", "turns")]
    assert seen == pytest.approx([15, 5, 1], rel=0.2)
    assert cpu["red", "burn"] > cpu["blue", "burn"] > 0
    assert tasks["red", "burn"] > 0
    assert [
        chain for chain in [*tasks, *cpu] if len({"red", "blue", "turns"} & set(chain)) > 1
    ] == []


def test_tracers_and_lifetimes_are_as_without_us(spawn):
    source = """
        import gc, sys, weakref

        def worker():
            try:
                greenlet.getcurrent().parent.switch()
            finally:
                events.append("killed")

        def tracer(event, _):
            events.append(event)

        class Own(greenlet.greenlet):
            def __new__(cls, run):
                return super().__new__(cls)

        gc.disable()
        events = []
        greenlet.settrace(tracer)
        for kind in (greenlet.greenlet, Own):
            each = kind(worker)
            each.switch()
            serve()
            gone = weakref.ref(each)
            events.append(sys.getrefcount(each))
            del each
            events.append(gone())
        loader = type(greenlet.__spec__.loader).__name__, type(greenlet.__loader__).__name__
        print(events, greenlet.gettrace() is tracer, loader)
    """
    alone = start(spawn, source, "import greenlet\nserve = lambda: None\n").finish()
    assert "'switch', 'switch'" in alone
    assert [start(spawn, source, prelude).finish() for prelude in IMPORTS.values()] == [alone] * 2


def test_greenlets_that_come_and_go_leave_nothing(spawn):
    child = start(
        spawn,
        """
        def churn():
            for _ in range(20):
                batch = [greenlet.greenlet(main.switch) for _ in range(500)]
                for each in batch:
                    each.switch()
            return liveflame.status()["memory_bytes"]

        main = greenlet.getcurrent()
        before, _, after = churn(), churn(), churn()
        print(after - before)
        input()
        """,
        IMPORTS["after"],
    )
    assert int(child.readline(100)) < 1 << 20
    assert listing(child)["total"] == 1


@pytest.mark.once
def test_an_unknown_version_is_reported_and_not_read(spawn):
    child = start(
        spawn,
        """
        import greenlet, liveflame
        greenlet.__version__ = "4.0.0"
        liveflame.serve(port=0)
        greenlet.greenlet(input).switch()
        """,
    )
    assert "this is 4.0.0" in child.status()["tasks_note"]
    assert listing(child)["total"] == 0


@pytest.mark.once
def test_a_library_that_is_not_imported_is_left_alone(spawn):
    program = """
        import sys, liveflame
        liveflame.start()
        liveflame.export("folded", mode="tasks")
        imported = {"greenlet", "gevent", "asyncio", "uvloop"} & set(sys.modules)
        print(imported, liveflame.status()["tasks_note"])
    """
    assert spawn.plain(program).finish() == "set() None\n"


@needs_gevent
@pytest.mark.parametrize("patched", ["before", "after"])
def test_gevent_patched_before_or_after_we_load(spawn, patched):
    steps = [
        "from gevent import monkey; monkey.patch_all()\n",
        "import liveflame; liveflame.serve(port=0, hz=500)\n",
    ]
    child = start(
        spawn,
        """
        import collections, gevent, json, threading, time

        def query():
            time.sleep(0.3)

        def cache():
            time.sleep(0.1)

        def request():
            for step in [query, cache] * 4:
                began = time.monotonic()
                step()
                truth[step.__name__] += time.monotonic() - began

        def parked():
            gevent.sleep(1000)

        truth = collections.Counter()
        named = gevent.spawn(parked)
        named.name = "parked"
        thread = threading.Thread(target=request)
        thread.start()
        gevent.spawn(request).join()
        thread.join()
        print(json.dumps(truth))
        gevent.get_hub().threadpool.apply(input)
        """,
        "".join(steps if patched == "before" else reversed(steps)),
    )
    truth = child.read_json()
    chains = seconds_by_chain(child.folded(mode="tasks"))
    assert {name: seconds_under(chains, name) for name in truth} == pytest.approx(truth, rel=0.1)
    assert functions_of(by_name(child)["parked"]) == ["parked", "sleep"]
    child.send()
    child.finish()
