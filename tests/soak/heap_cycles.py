"""heap_cycles.py COUNT: turns heap sampling on and off that often, under load.

The host must not crash, and must end with its allocators as they were and no more memory.
"""

import textwrap

from runner import run

from heaps import ALLOCATORS, MIB, build_native_heap

HOST = """
    import _ctypes, ctypes, json, sys, threading, zlib
    import liveflame

    def objects():
        zlib.compress(json.dumps([{"n": str(n)} for n in range(2000)]).encode())

    def natives():
        library = ctypes.CDLL(sys.argv[2])
        for way in ("malloc", "realloc", "memalign", "new", "mmap", "mremap"):
            library[f"with_{way}"](ctypes.c_size_t(1 << 19))
        library.release_on_another_thread()
        _ctypes.dlclose(library._handle)

    def repeat(work):
        while not is_over:
            work()

    def cycle(count):
        for _ in range(count):
            liveflame.start(heap=True)
            objects()
            liveflame.start(heap=False)
        return liveflame.status()["memory_bytes"]

    sys.setswitchinterval(2e-4)
    liveflame.start(heap=False)
    before, is_over = allocators(), False
    threads = [threading.Thread(target=repeat, args=(w,)) for w in (objects, objects, natives)]
    for thread in threads:
        thread.start()
    print(cycle(20), cycle(int(sys.argv[1])))
    is_over = True
    assert allocators() == before
"""


def cycle(spawn, count):
    child = spawn.plain(
        ALLOCATORS + textwrap.dedent(HOST), count, build_native_heap(spawn.directory)
    )
    early, late = map(int, child.finish(60 + count).split())
    assert late < early + 4 * MIB, (early, late)
    print(f"ok: {count} cycles; liveflame's memory went from {early} to {late} bytes")


if __name__ == "__main__":
    run(cycle)
