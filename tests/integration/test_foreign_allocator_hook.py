"""Another tool hooks Python's allocator while liveflame's hooks on small objects are bypassed."""

import os
import subprocess
import sys
import textwrap

import pytest

from harness import WORKLOADS, wait_until
from heaps import ALLOCATORS, PAUSE, held_by, step

SIZE = 100_000 * (sys.getsizeof(bytes(400)) + 8)

PROGRAM = """
    import sys
    tool = ctypes.PyDLL(sys.argv[1])
    calls = ctypes.c_long.in_dll(tool, "calls")
    def object_malloc(): return allocators()[11]
    def hold(size=400): return [b"x" * size for _ in range(100_000)]

    ours = object_malloc()
    while not tool.hook_unless(ctypes.c_void_p(ours)):
        [bytes(100) for _ in range(1000)]
    theirs = object_malloc()
    unseen = hold()  # the arenas grow, so liveflame wants its hooks back
    assert object_malloc() == theirs and calls.value >= len(unseen)
    pause()

    tool.unhook()
    def hold_again(): return hold()
    while object_malloc() != ours:
        pass
    seen = hold_again()
    pause()
"""


@pytest.mark.once
@pytest.mark.slow
@pytest.mark.skipif("t" in sys.abiflags, reason="there the hooks are never bypassed")
def test_the_tool_keeps_its_hook_and_sampling_resumes_when_it_leaves(spawn, tmp_path):
    library = tmp_path / "allocator_hook.so"
    compiler = [os.environ.get("CC", "cc"), "-shared", "-fPIC", "-Wall"]
    subprocess.run([*compiler, WORKLOADS / "allocator_hook.c", "-o", library], check=True)
    child = spawn.profiled(PAUSE + ALLOCATORS + textwrap.dedent(PROGRAM), str(library))
    child.expect("paused")
    assert "Another tool has hooked" in child.status()["heap_note"]
    step(child)
    assert abs(held_by(child, "hold_again") - SIZE) < SIZE / 2
    wait_until(lambda: child.status()["heap_note"] is None)
