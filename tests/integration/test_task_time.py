"""Where the time of tasks goes . Each program measures its own truth."""

import json
import sys

import pytest

from harness import WORKLOADS, parse_folded, wait_until
from loops import FREE_THREADED, listing, on_both_loops, seconds_by_chain, seconds_under, with_loop
from profiles import Profile

TIMED = """
        import collections, contextlib, liveflame

        truth = collections.Counter()

        @contextlib.contextmanager
        def timed(name, clock=time.monotonic):
            began = clock()
            try:
                yield
            finally:
                truth[name] += clock() - began

        def measure(action, hz=None):
            liveflame.start(hz=hz)
            action()
            liveflame.stop()
            modes = ({"mode": "tasks"}, {"mode": "tasks", "nest": True}, {"mode": "cpu"})
            print(json.dumps([truth, *(liveflame.export("folded", **m).decode() for m in modes)]))
"""


def measured(spawn, source, *args):
    """The truth, then the seconds by chain: flat, nested, and of the CPU."""
    child = spawn.plain(with_loop(TIMED + source), *args)
    truth, *profiles = child.read_json(100)
    child.finish()
    return truth, *(seconds_by_chain(parse_folded(text)) for text in profiles)


@on_both_loops
def test_a_sleep_weighs_its_time_and_nest_puts_children_under_parents(spawn, loop):
    truth, flat, nested, _ = measured(
        spawn,
        """
        async def nap():
            with timed("nap"):
                await asyncio.sleep(0.1)

        async def napper():
            for _ in range(15):
                await nap()

        async def leaf():
            with timed("leaf"):
                await asyncio.sleep(1.5)

        async def middle():
            with timed("middle"):
                await asyncio.gather(leaf(), leaf())

        def blocking():
            with timed("blocking"):
                time.sleep(0.7)

        async def main():
            with timed("main"):
                await asyncio.gather(napper(), middle())
                blocking()

        measure(lambda: run(main()), hz=500)
        """,
        loop,
    )
    assert {name: seconds_under(flat, name) for name in truth} == pytest.approx(truth, rel=0.1)
    assert flat["napper", "nap", "sleep"] == pytest.approx(truth["nap"], rel=0.1)
    expected = {
        ("main", "napper", "nap", "sleep"): truth["nap"],
        ("main", "middle", "leaf", "sleep"): truth["leaf"],
        ("main", "blocking"): truth["blocking"],
    }
    assert {chain: nested.get(chain) for chain in expected} == pytest.approx(expected, rel=0.1)
    assert sum(nested.values()) == pytest.approx(sum(expected.values()), rel=0.1)


@on_both_loops
@pytest.mark.heavy
def test_alternating_tasks_each_get_their_own_cpu_time(spawn, loop):
    truth, flat, _, cpu = measured(
        spawn,
        """
        import random

        def left_work():
            with timed("left", time.thread_time):
                burn(random.uniform(0.0002, 0.0004))

        def right_work():
            with timed("right", time.thread_time):
                burn(random.uniform(0.00005, 0.00015))

        async def left():
            while sum(truth.values()) < 2:
                left_work()
                await asyncio.sleep(0)

        async def right():
            while sum(truth.values()) < 2:
                right_work()
                await asyncio.sleep(0)

        async def main():
            began = time.monotonic()
            await asyncio.gather(left(), right())
            truth["elapsed"] = time.monotonic() - began

        measure(lambda: run(main()), hz=1000)
        """,
        loop,
    )
    left, right = (seconds_under(cpu, name) for name in ("left_work", "right_work"))
    # At least 200 samples, so the share's standard error is at most 0.031.
    assert left / (left + right) == pytest.approx(truth["left"] / 2, abs=0.14)
    for name, other in (("left", "right"), ("right", "left")):
        for chains in (cpu, flat):
            assert all(name in c and other not in c for c in chains if f"{name}_work" in c)
        assert seconds_under(flat, name) == pytest.approx(truth["elapsed"], rel=0.1)
    assert seconds_under(flat, "left_work") > seconds_under(flat, "right_work") > 0


def test_tasks_shorter_than_a_poll_weigh_their_time_and_show_only_real_chains(spawn):
    truth, flat, nested, _ = measured(
        spawn,
        """
        import random

        async def red_inner():
            await asyncio.sleep(random.uniform(0, 0.004))

        async def blue_inner():
            await asyncio.sleep(random.uniform(0, 0.002))

        async def red():
            with timed("red"):
                await red_inner()

        async def blue():
            with timed("blue"):
                await blue_inner()

        async def red_client():
            while time.monotonic() < end:
                await asyncio.create_task(red())

        async def blue_client():
            while time.monotonic() < end:
                await asyncio.gather(blue(), blue())

        async def main():
            await asyncio.gather(*(client() for client in [red_client, blue_client] * 4))

        end = time.monotonic() + 2
        measure(lambda: run(main()), hz=1000)
        """,
    )
    for chains in (flat, nested):
        for chain in chains:
            assert len({name.split("_")[0] for name in chain} & {"red", "blue"}) <= 1, chain
    seen = {name: seconds_under(flat, f"{name}_inner") for name in truth}
    assert seen == pytest.approx(truth, rel=0.25)
    assert nested["main", "red_client", "red", "red_inner", "sleep"] > 0.6 * truth["red"]


def test_generated_coroutines_keep_their_own_names(spawn):
    truth, flat, _, _ = measured(
        spawn,
        """
        async def main():
            for number in range(10, 20):
                name, scope = f"made_{number}", {"asyncio": asyncio}
                exec(f"async def {name}(): await asyncio.sleep(0.1)", scope)
                with timed(name):
                    await asyncio.create_task(scope.pop(name)())
                await asyncio.sleep(0)

        measure(lambda: run(main()), hz=500)
        """,
    )
    assert sum(abs(seconds_under(flat, name) - truth[name]) for name in truth) < 0.4 * sum(
        truth.values()
    )


@pytest.mark.slow
@pytest.mark.skipif(FREE_THREADED, reason="yappi turns the GIL on")
@pytest.mark.skipif(sys.version_info >= (3, 15), reason="yappi misses a coroutine's waits there")
def test_wall_times_agree_with_yappi(spawn):
    truth, flat, _, _ = measured(
        spawn,
        """
        import yappi

        async def query():
            await asyncio.sleep(0.3)

        async def cache():
            await asyncio.sleep(0.1)

        async def request():
            for _ in range(15):
                await query()
                await cache()

        async def main():
            await asyncio.gather(request(), request())

        def beside_yappi():
            yappi.set_clock_type("wall")
            with yappi.run():
                run(main())
            truth.update({s.name: s.ttot for s in yappi.get_func_stats() if s.module == __file__})

        measure(beside_yappi)
        """,
    )
    names = ("query", "cache", "request")
    by_yappi = {name: truth[name] for name in names}
    assert {name: seconds_under(flat, name) for name in names} == pytest.approx(by_yappi, rel=0.1)


@pytest.mark.slow
@pytest.mark.alone  # on a crowded core the polls thin out, and the ratio errs by a tenth
def test_a_busy_task_is_weighed_finely_among_ten_thousand(spawn):
    source = (WORKLOADS / "tasks.py").read_text()
    awaits = {
        "query": "asyncio.sleep(0.03)",
        "cache": "asyncio.sleep(0.01)",
        "connection": "closed.wait()",
    }
    for name, awaited in awaits.items():
        line = f"    await {awaited}\n"
        assert line in source
        source = source.replace(line, f"    with timed({name!r}):\n    {line}")
    child = spawn.plain(
        with_loop(TIMED)
        + source.replace("if __name__", "if 0 and __name__")
        + "measure(lambda: asyncio.run(main(20)))"
    )
    truth, flat, *_ = child.read_json(100)
    chains = seconds_by_chain(parse_folded(flat))
    ratio = seconds_under(chains, "query") / seconds_under(chains, "cache")
    assert ratio == pytest.approx(truth["query"] / truth["cache"], rel=0.25)
    assert chains["connection", "wait"] == pytest.approx(truth["connection"], rel=0.15)


@pytest.mark.once
def test_windows_filters_and_saved_files_hold_task_time(spawn, tmp_path):
    program = with_loop("""
        async def elsewhere():
            await forever()

        async def main():
            other = lambda: new_loop().run_until_complete(elsewhere())
            threading.Thread(target=other, name="other", daemon=True).start()
            kept = [asyncio.create_task(forever()) for _ in range(2_999)]
            await loop.run_in_executor(None, input)

        run(main())
        import os; os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    """)
    child = spawn.profiled(program, options=["--output", tmp_path / "saved.json"])
    wait_until(lambda: listing(child, limit=0)["total"] == 3_001)
    reply = child.profile(mode="tasks", seconds=0.5)
    assert sum(row["tasks"] for row in reply["samples"]) / 1e6 / 3_001 == pytest.approx(
        0.5, abs=0.25
    )
    assert set(seconds_by_chain(child.folded(mode="tasks", thread="other"))) == {
        ("elsewhere", "forever")
    }
    assert Profile.of(child).seconds("wall", "forever") < 0.1
    child.send()
    child.wait()
    saved = json.loads((tmp_path / "saved.json").read_text())
    for mode in ("tasks", "nested_tasks"):
        assert sum(row[mode] for row in saved["samples"]) > 0.25e6 * 3_001


@pytest.mark.slow
@pytest.mark.once
def test_a_window_has_its_own_share_of_a_crowd_that_is_rarely_read(spawn):
    child = spawn.profiled(
        with_loop("""
        async def main():
            kept = [asyncio.create_task(forever()) for _ in range(50_000)]
            await asyncio.sleep(0)
            print("ready")
            while True:
                await asyncio.sleep(0.01)

        run(main())
        """)
    )
    child.expect("ready")
    assert listing(child, limit=0)["total"] == 50_001
    child.profile(seconds=6)
    reply = child.profile(mode="tasks", last=2)
    each = sum(row["tasks"] for row in reply["samples"]) / 1e6 / 50_001
    assert each == pytest.approx(reply["to"] - reply["from"], abs=1)
