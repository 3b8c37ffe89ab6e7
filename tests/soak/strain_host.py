"""strain_host.py SECONDS: does at once all that can upset an unwinder, a task reader or a hook."""

import _ctypes
import asyncio
import ctypes
import json
import os
import random
import shutil
import sys
import threading
import time
import warnings
from collections import Counter

import callbacks
import greenlet

import liveflame

done = Counter()

# As a thread ends, greenlet takes a mutex of its own without the GIL. A fork just then leaves the
# mutex locked in the child, which hangs with or without liveflame. So the two never overlap.
no_thread_is_ending = threading.Lock()


def load_and_unload():
    # A new file each time, which is gone by the time that its names are wanted.
    path = shutil.copy(callbacks.__file__, f"./library{done['load_and_unload']}.so")
    library = ctypes.CDLL(path)
    os.unlink(path)
    library["_ZN4shop7computeEl"](ctypes.c_long(random.randrange(2_000_000)))
    _ctypes.dlclose(library._handle)


def throw():
    for _ in range(100):
        callbacks.outer(callbacks.throw_and_catch)


def allocate():
    return [bytearray(random.randrange(300_000)) for _ in range(50)]


def turn_heap_off_and_on():
    liveflame.start(heap=False)
    liveflame.start(heap=True)
    time.sleep(random.uniform(0, 0.02))


def fork():
    with no_thread_is_ending:
        pid = os.fork()
    if pid == 0:
        greenlet.greenlet(allocate).switch()
        os._exit(0)
    assert os.waitpid(pid, 0)[1] == 0
    time.sleep(0.1)


def switch():
    def park():
        callbacks.inner(greenlet.getcurrent().parent.switch)

    def on_thread():
        for each in [greenlet.greenlet(park) for _ in range(random.randrange(300))]:
            each.switch()
        no_thread_is_ending.acquire()

    thread = threading.Thread(target=on_thread)
    thread.start()
    thread.join()
    while os.path.exists(f"/proc/self/task/{thread.native_id}"):  # join does not wait for greenlet
        time.sleep(0.001)
    no_thread_is_ending.release()


def run_tasks():
    async def tree(depth):
        await asyncio.sleep(random.uniform(0, 0.002))
        await asyncio.gather(*(tree(depth - 1) for _ in range(depth)))

    asyncio.run(tree(5))


def repeat(work, end):
    while time.monotonic() < end:
        work()
        done[work.__name__] += 1


warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)  # it is, without us too
end = time.monotonic() + float(sys.argv[1])
jobs = (load_and_unload, throw, allocate, turn_heap_off_and_on, switch, run_tasks)
threads = [threading.Thread(target=repeat, args=(job, end)) for job in jobs]
for thread in threads:
    thread.start()
repeat(fork, end)
for thread in threads:
    thread.join()
print(json.dumps(done))
input()
