"""Estimates beside tracemalloc's and memray's counts, on real programs; and numpy's own tests.

It needs memray and pandas, so it has a target of its own.
"""

import sys

import pytest

from harness import WORKLOADS, wait_until
from heaps import PAUSE, held_by, is_near

PROGRAMS = {
    "json": """
import json
text = json.dumps([{"id": n, "name": f"row {n}", "tags": [n, n / 2]} for n in range(150_000)])
def work(): return json.loads(text)
""",
    "pandas": """
import numpy, pandas
def work():
    frame = pandas.DataFrame({"key": numpy.arange(300_000) % 999, "x": numpy.ones(300_000)})
    frame["name"] = frame["key"].map("row {}".format).astype(object)
    return frame, frame.sort_values("key"), frame.groupby("key").sum()
work()
""",
    "django": f"""
import sys; sys.path.insert(0, {str(WORKLOADS)!r})
import bookshop
def work(): return [list(bookshop.Book.objects.all()) for _ in range(600)]
list(bookshop.Book.objects.all())
""",
}
BY_TRACEMALLOC = """
import gc, tracemalloc
tracemalloc.start()
kept = work()
gc.collect()
print(tracemalloc.get_traced_memory()[0])
"""
BY_MEMRAY = """
import gc, memray
with memray.Tracker("trace.bin", trace_python_allocators=True):
    kept = work()
    gc.collect()
leaks = memray.FileReader("trace.bin").get_leaked_allocation_records()
print(sum(each.size for each in leaks if each.allocator != memray.AllocatorType.MMAP))
"""
BY_US = """
import gc
def measured(): return work()
kept = measured()
gc.collect()
pause()
"""


@pytest.mark.parametrize("name", PROGRAMS)
def test_estimates_agree(spawn, name):
    exact = [spawn.plain(PROGRAMS[name] + count) for count in (BY_TRACEMALLOC, BY_MEMRAY)]
    child = spawn.profiled(PAUSE + PROGRAMS[name] + BY_US)
    child.expect("paused", 100)
    estimate = held_by(child, "measured")
    counts = [int(each.readline(100)) for each in exact]
    print(name, estimate, counts)
    assert all(is_near(estimate, count) for count in counts), (estimate, counts)


def test_memray_starts_and_stops_after_us(spawn):
    program = """
import memray, numpy
def arrays(): return [numpy.ones(1 << 20) for _ in range(4)]
def objects(): return [bytes(300) for _ in range(100_000)]
early = arrays()
with memray.Tracker("trace.bin", trace_python_allocators=True):
    del early
    kept = objects()
    pause()
pause()
late = arrays()
pause()
"""
    child = spawn.profiled(PAUSE + program)
    child.expect("paused")
    wait_until(lambda: "memray" in (child.status()["heap_note"] or ""))
    assert held_by(child, "arrays") == 0
    assert is_near(held_by(child, "objects"), 100_000 * 341)
    child.send()
    child.expect("paused")
    wait_until(lambda: child.get("api/v1/memory").ok() and not child.status()["heap_note"])
    child.get("api/v1/memory").ok()
    child.send()
    child.expect("paused")
    assert is_near(held_by(child, "arrays"), 32 << 20)
    child.send()
    child.finish()


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_numpys_core_tests_end_as_without_us(spawn):
    tests = ["-m", "pytest", "-q", "--tb=no", "-m", "not slow", "--pyargs", "numpy._core"]
    sides = spawn.command(sys.executable, *tests), spawn.cli("run", "--port=0", *tests)
    statuses = [side.wait(3600) for side in sides]
    plain, profiled = (side.stdout.splitlines()[-1].rpartition(" in ")[0] for side in sides)
    assert "passed" in plain
    assert (statuses[1], profiled) == (statuses[0], plain)
