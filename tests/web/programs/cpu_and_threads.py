"""Runs the function that each line of stdin names, then prints "done".

It is idle in between, so a test can read a profile that holds still.
"""

import gc
import random
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

HOSTILE = "<img src=x onerror=alert(1)>\n</script>\u202e函数 دالة 🔥"
release = threading.Event()
pool = ThreadPoolExecutor(50)


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(2000))


def bake():
    burn(0.3)  # the longer line
    burn(0.1)


def wash():
    burn(0.15)


def chores():
    bake()
    wash()


def deliver():
    burn(0.15)


def in_stdlib():
    end = time.thread_time() + 0.2
    while time.thread_time() < end:
        Fraction(314159265358979, 10**14).limit_denominator(10**9)


def in_library():
    from markupsafe import Markup

    end = time.thread_time() + 0.2
    while time.thread_time() < end:
        Markup("<b>a</b> " * 50).striptags()


def collect():
    garbage = [[] for _ in range(200_000)]
    end = time.thread_time() + 0.2
    while garbage and time.thread_time() < end:
        gc.collect()


def start_thread(name, work):
    """Returns when the thread has done its work. It then waits for `end_threads`."""
    worked = threading.Event()

    def work_then_wait():
        work()
        worked.set()
        release.wait()

    threading.Thread(target=work_then_wait, name=name, daemon=True).start()
    worked.wait()


def end_threads():
    release.set()


def courier():
    start_thread("courier", deliver)


def spinner():
    def spin():
        while not release.is_set():
            sum(range(2000))

    threading.Thread(target=spin, name="spinner", daemon=True).start()


def many_threads():
    threading.stack_size(256 * 1024)
    for number in range(2000):
        threading.Thread(target=release.wait, name=f"idler-{number}", daemon=True).start()


def idle_pool():
    everyone = threading.Barrier(50)
    list(pool.map(lambda _: everyone.wait(), range(50)))


def hostile():
    def work():
        burn(0.2)
        worked.set()
        release.wait()

    worked = threading.Event()
    work.__code__ = work.__code__.replace(
        co_name=HOSTILE, co_qualname=HOSTILE, co_filename="/srv/<b>bold.py"
    )
    threading.Thread(target=work, name=HOSTILE, daemon=True).start()
    worked.wait()


def descend(depth):
    return descend(depth - 1) if depth else burn(0.6)


def deep_recursion():
    sys.setrecursionlimit(60_000)
    descend(50_000)


def left(turns):
    return turns.pop()(turns) if turns else burn(0.005)


def right(turns):
    return turns.pop()(turns) if turns else burn(0.005)


def random_stacks():
    """Every walk is a new stack, 800 frames deep."""
    for _ in range(40):
        left(random.choices([left, right], k=800))


def take_signal():
    signal.signal(signal.SIGURG, lambda *_: None)
    burn(0.2)


def main(commands):
    random.seed(1)
    print("ready", flush=True)
    for line in sys.stdin:
        commands[line.strip()]()
        print("done", flush=True)


if __name__ == "__main__":
    main(globals())
