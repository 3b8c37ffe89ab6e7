"""Heap sampling: what is held and what churns, by Python's allocators and by libraries'."""

import ctypes.util
import sys
import textwrap

import pytest

from harness import function_of, wait_until, weight_under
from heaps import (
    ALLOCATORS,
    MIB,
    PAUSE,
    build_native_heap,
    held_by,
    is_freed,
    is_near,
    memory_of,
    step,
)

# Small objects go through pymalloc, and large ones on to the raw domain.
HOLDERS = """
import sys
def small(): return [bytes(400) for _ in range(150_000)]
def large(): return [bytes(20_000) for _ in range(3_000)]
def shrunk(): return [b"%s%d" % (b"x" * 300, n) for n in range(100_000)]
def borderline(): return [bytes(513 - sys.getsizeof(b"")) for _ in range(50_000)]
def size_of(items): return sys.getsizeof(items) + sum(map(sys.getsizeof, items))
"""
SMALL = 150_000 * (sys.getsizeof(bytes(400)) + 8)


def start(spawn, program, *args, **keywords):
    child = spawn.profiled(PAUSE + HOLDERS + textwrap.dedent(program), *args, **keywords)
    child.expect("paused")
    return child


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build_native_heap(tmp_path_factory.mktemp("native_heap"))


def allocators():
    if "t" in sys.abiflags:
        return ["default", pytest.param("mimalloc_debug", marks=pytest.mark.slow)]
    others = ["malloc", "debug"] + ["mimalloc"] * (sys.version_info >= (3, 13))
    return ["default", *(pytest.param(name, marks=pytest.mark.slow) for name in others)]


@pytest.mark.parametrize("allocator", allocators())
def test_each_block_counts_once_until_it_is_freed(spawn, allocator):
    program = """
        kept = {f.__name__: f() for f in (small, large, shrunk, borderline)}
        pause()
        print(*(size_of(items) for items in kept.values()))
        kept.clear()
        pause()
    """
    child = start(spawn, program, env={"PYTHONMALLOC": allocator})
    held = child.folded(mode="heap")
    child.send()
    sizes = dict(
        zip(("small", "large", "shrunk", "borderline"), map(int, child.readline().split()))
    )
    child.expect("paused")
    left, churn = child.folded(mode="heap"), child.folded(mode="alloc")
    for name, size in sizes.items():
        assert is_near(weight_under(held, name), size), name
        assert is_freed(weight_under(left, name), size), name
        assert weight_under(churn, name) >= weight_under(held, name)
    assert child.status()["heap_note"] is None


@pytest.mark.once
def test_a_site_is_right_beside_heavy_churn_and_has_its_labels(spawn):
    program = """
        import liveflame
        def churn():
            for _ in range(200): bytes(20_000)
        def keep(): kept.extend(bytes(1000) for _ in range(200))
        kept = []
        with liveflame.operation("fill"), liveflame.label(tenant="a"):
            for _ in range(500):
                churn()
                keep()
        pause()
    """
    child = start(spawn, program)
    truth = 100_000 * (1033 + 8)
    assert abs(held_by(child, "keep") - truth) < truth / 5
    assert held_by(child, "keep", label="operation:fill") == held_by(child, "keep")
    assert held_by(child, "keep", label="tenant:b") == 0
    assert held_by(child, "churn") == 0
    assert is_near(weight_under(child.folded(mode="alloc"), "churn"), 2e9, interval=32 * MIB)


WAYS = "malloc", "calloc", "realloc", "memalign", "new", "mmap", "mremap"
NATIVE = f"""
import ctypes, os
library = ctypes.CDLL(sys.argv[1])
size = ctypes.c_size_t
for way in {WAYS}:
    exec(f"def {{way}}(): library.with_{{way}}(size(8 << 20))\\n{{way}}()")
def pieces():
    for _ in range(20_000): library.with_malloc(size(2000))
def reserve(): library.only_reserve(size(1 << 30))
def stuck():
    library.with_malloc(size(8 << 20))
    assert library.fail_to_grow(size(1 << 62)) & 1
pieces(); reserve(); stuck()
pause()
library.release_on_another_thread()
pause()
"""


@pytest.mark.once
@pytest.mark.parametrize(
    "preloaded",
    [None, *(pytest.param(n, marks=pytest.mark.slow) for n in ("jemalloc", "tcmalloc_minimal"))],
)
def test_a_library_that_is_loaded_later_is_sampled_at_once(spawn, library, preloaded):
    path = preloaded and ctypes.util.find_library(preloaded)
    assert path or not preloaded, f"install {preloaded}"
    child = start(spawn, NATIVE, library, env={"LD_PRELOAD": path})
    names = (*WAYS, "stuck")

    def whole_blocks():
        stacks = child.folded(mode="heap")
        return {name: round(weight_under(stacks, name) / (2 * MIB)) for name in names}

    wait_until(lambda: whole_blocks() == dict.fromkeys(names, 4))
    assert is_near(held_by(child, "pieces"), 40e6)
    assert held_by(child, "reserve") < MIB
    step(child)
    assert whole_blocks() == dict.fromkeys(names, 0)
    assert held_by(child, "pieces") < 2 * MIB
    child.send()
    child.finish()


@pytest.mark.once
def test_native_frames_end_at_the_caller_of_malloc(spawn, library):
    program = """
        import ctypes
        library = ctypes.CDLL(sys.argv[1])
        def take(): library.with_malloc(ctypes.c_size_t(8 << 20))
        while True:
            pause()
            take()
    """
    child = start(spawn, program, library, options=["--native"])
    wait_until(lambda: child.status()["native_note"] is None)
    child.folded(mode="heap")
    step(child)
    stacks = child.folded(mode="heap")
    heaviest = [function_of(frame) for frame in max(stacks, key=stacks.get)]
    assert heaviest[-1] == "with_malloc"
    assert "take" in heaviest


def test_tracemalloc_before_and_after_us(spawn):
    program = """
        import tracemalloc
        def traced(): return [bytes(2000) for _ in range(10_000)]
        for _ in range(2):
            before = tracemalloc.get_traced_memory()[0]
            kept = traced(), [bytes(100) for _ in range(20_000)]
            print(tracemalloc.get_traced_memory()[0] - before - sum(map(size_of, kept)))
            tracemalloc.stop()
            pause()
            del kept
            pause()
            tracemalloc.start()
    """
    source = PAUSE + HOLDERS + textwrap.dedent(program)
    child = spawn.profiled(source, env={"PYTHONTRACEMALLOC": "1"})
    for _ in range(2):
        assert abs(int(child.readline())) < 10_000
        child.expect("paused")
        assert is_near(held_by(child, "traced"), 10_000 * 2041)
        step(child)
        assert is_freed(held_by(child, "traced"), 10_000 * 2041)
        child.send()
    child.finish()


def test_a_forked_worker_has_only_its_own_heap(spawn):
    program = """
        import os
        def in_worker(): return small()
        inherited = large()
        if not os.fork():
            own = in_worker()
            print("paused")
            print(os.getpid())
            input()
            os._exit(0)
        os.wait()
    """
    child = start(spawn, program)
    worker = int(child.readline())
    wait_until(lambda: is_near(held_by(child, "in_worker", pid=worker), SMALL))
    assert held_by(child, "large", pid=worker) == 0
    assert is_near(held_by(child, "large"), 60e6)
    child.send()
    child.finish()


@pytest.mark.once
def test_samples_outlast_a_stop_and_go_when_heap_sampling_is_turned_off(spawn):
    program = """
        first, second = small(), large()
        pause()
        del second
        unseen = shrunk()
        pause()
    """
    child = start(spawn, program)
    before = held_by(child, "small")
    child.post("api/v1/stop").ok()
    step(child)
    child.post("api/v1/start").ok()
    assert [held_by(child, name) for name in ("small", "large", "shrunk")] == [before, 0, 0]
    child.post("api/v1/start", heap="false").ok()
    assert child.folded(mode="heap") == {}


# A signal in every period gives the hooks their slices, so this needs about a second of CPU time.
BYPASSED = """
def await_bypass():
    hooked = allocators()
    while allocators() == hooked:
        [bytes(100) for _ in range(1000)]
"""
HAS_PYMALLOC = pytest.mark.skipif("t" in sys.abiflags, reason="there every free needs a hook")


@HAS_PYMALLOC
def test_small_objects_are_counted_while_their_hooks_come_and_go(spawn):
    program = """
        import time
        def churn():
            for _ in range(100): [bytes(400) for _ in range(100)]
        await_bypass()
        rounds, end = 0, time.thread_time() + 1
        while time.thread_time() < end:
            churn()
            rounds += 1
        kept = small()
        pause()
        print(rounds * 10_000 * sys.getsizeof(bytes(400)))
        input()
    """
    child = start(spawn, ALLOCATORS + BYPASSED + textwrap.dedent(program))
    assert abs(held_by(child, "small") - SMALL) < SMALL / 2
    child.send()
    churned = int(child.readline())
    assert churned / 2 < weight_under(child.folded(mode="alloc"), "churn") < churned * 2


@HAS_PYMALLOC
def test_tracemalloc_can_come_and_go_while_the_hooks_are_bypassed(spawn):
    program = """
        import tracemalloc
        await_bypass()
        tracemalloc.start()
        traced = small()
        assert tracemalloc.get_traced_memory()[0] > sum(map(sys.getsizeof, traced))
        tracemalloc.stop()
        pause()
        del traced
        await_bypass()
        pause()
    """
    child = start(spawn, ALLOCATORS + BYPASSED + textwrap.dedent(program))
    assert abs(held_by(child, "small") - SMALL) < SMALL / 2
    step(child)
    assert is_freed(held_by(child, "small"), SMALL)
    assert child.status()["heap_note"] is None


def test_turning_it_on_and_off_under_load_leaves_the_allocators_as_they_were(spawn):
    program = """
        import liveflame, threading, zlib
        liveflame.start(heap=False)
        before, is_over = allocators(), False
        def load():
            while not is_over:
                zlib.compress(b"".join([bytes(n) for n in range(0, 1000, 7)]))
        threads = [threading.Thread(target=load) for _ in range(2)]
        sys.setswitchinterval(1e-4)
        for thread in threads: thread.start()
        for _ in range(10):
            liveflame.start(heap=True)
            assert allocators() != before
            liveflame.start(heap=False)
            assert allocators() == before
        is_over = True
    """
    spawn.plain(ALLOCATORS + "import sys\n" + textwrap.dedent(program)).finish()


@pytest.mark.once
def test_a_huge_heap_is_thinned_and_keeps_its_total(spawn):
    # The pages are never touched.
    program = """
        import ctypes
        malloc = ctypes.pythonapi.PyMem_RawMalloc
        def take(count):
            for _ in range(count): malloc(ctypes.c_size_t(1 << 20))
        def most(): take(12 << 10)
        def rest(): take(4 << 10)
        most(); rest()
        pause()
    """
    child = start(spawn, program, options=["--profiler-memory", "8MiB"])
    interval = memory_of(child, child.pid)["sample_interval"]
    assert interval >= 16 * MIB
    wait_until(lambda: is_near(sum(child.folded(mode="heap").values()), 16 << 30, 2 * interval))
    assert is_near(held_by(child, "rest"), 4 << 30, 2 * interval)
    status = child.status()
    assert status["memory_bytes"] <= status["memory_limit_bytes"]


@pytest.mark.once
def test_resident_memory_is_divided_by_kind(spawn):
    program = """
        import liveflame, mmap
        early = [b"x" * 20_000 + bytes(n) for n in range(1_500)]
        print(liveflame.serve(port=0).url)
        kept = small()[::2]
        pieces = [b"x" * 4_000 + bytes(n % 9) for n in range(15_000)][::2]
        shared = mmap.mmap(-1, 20 << 20)
        for _ in range(20): shared.write(b"x" * (1 << 20))
        pause()
    """
    child = spawn.plain(PAUSE + HOLDERS + textwrap.dedent(program))
    child.readline()
    child.expect("paused")
    memory = memory_of(child, child.pid)
    assert sum(kind["bytes"] for kind in memory["kinds"]) == memory["rss"] <= memory["peak_rss"]
    assert is_near(memory["allocated"], SMALL / 2 + 30e6 + 20 * MIB)
    assert memory["shared"] >= 20 * MIB
    assert 20e6 < memory["python_free"] < 45e6
    assert 25e6 < memory["malloc_free"] < 40e6
    assert memory["before_start"] > 20e6
    assert memory["unexplained"] < 20e6
