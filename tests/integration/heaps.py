"""What the tests of heap sampling share."""

import math
import os
import subprocess

from harness import WORKLOADS, weight_under

MIB = 1 << 20
INTERVAL = 256 << 10


def build_native_heap(directory):
    """Compiles workloads/native_heap.cpp. It binds lazily, as most libraries do."""
    library = directory / "native_heap.so"
    flags = ["-shared", "-fPIC", "-O0", "-pthread", "-Wall", "-Wl,-z,lazy"]
    files = [WORKLOADS / "native_heap.cpp", "-o", library]
    subprocess.run([os.environ.get("CXX", "c++"), *flags, *files], check=True)
    return library


def held_by(api, function, **query):
    return weight_under(api.folded(mode="heap", **query), function)


def is_near(estimate, truth, interval=INTERVAL):
    """Within five standard errors of independent draws, which err more than ours."""
    return abs(estimate - truth) <= 5 * math.sqrt(truth * interval)


def is_freed(estimate, before):
    """A line also allocates what outlives its objects, such as pymalloc's table of arenas and the
    frames of free lists. That is some 25 KB, and now and then it is drawn."""
    return estimate <= before / 20


def memory_of(api, pid):
    """The row of /api/v1/memory, with each kind's bytes under its name."""
    (row,) = (p for p in api.get("api/v1/memory").ok().json()["processes"] if p["pid"] == pid)
    return {**row, **{kind["name"]: kind["bytes"] for kind in row["kinds"]}}


def step(child):
    """Lets a child go on from `pause()` to the next."""
    child.send()
    child.expect("paused")


PAUSE = """
def pause():
    print("paused")
    input()
"""

# The functions of Python's three allocators, and of the one for arenas.
ALLOCATORS = """
import ctypes
def allocators():
    words = (ctypes.c_void_p * 18)()
    for domain in range(3):
        ctypes.pythonapi.PyMem_GetAllocator(domain, ctypes.byref(words, 40 * domain))
    ctypes.pythonapi.PyObject_GetArenaAllocator(ctypes.byref(words, 120))
    return list(words)
"""
