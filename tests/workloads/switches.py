"""Generators, coroutines and calls back from C, switched millions of times a second.

Truth: below `drive`, a function is only ever called by the one that CALLERS names.
Usage: switches.py [SECONDS]
"""

import functools
import sys
import time

CALLERS = {
    "iterate": "drive",
    "outer": "iterate",
    "inner": "outer",
    "step": "inner",
    "await_all": "drive",
    "parent": "await_all",
    "child": "parent",
    "tick": "child",
    "sort": "drive",
    "key": "sort",
    "key_leaf": "key",
    "fold": "drive",
    "add": "fold",
    "negate": "add",
    "build": "drive",
    "__init__": "build",
    "__del__": "build",
    "source": "__init__",
}


def step(x):
    return x


def inner():
    for i in range(3):
        yield step(i)


def outer():
    yield from inner()


def iterate():
    for _ in outer():
        pass
    return sum(outer())


def tick(x):
    return x


async def child():
    return tick(1)


async def parent():
    return await child() + await child()


def await_all():
    try:
        parent().send(None)
    except StopIteration:
        pass


def key_leaf(x):
    return -x


def key(x):
    return key_leaf(x)


def sort():
    return sorted((1, 2, 3), key=key)


def negate(x):
    return -x


def add(x, y):
    return x + next(map(negate, (y,)))


def fold():
    return functools.reduce(add, (1, 2, 3))


def source():
    yield 1


class Thing:
    def __init__(self):
        self.items = list(source())

    def __del__(self):
        self.items = None


def build():
    Thing()


def drive(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for _ in range(200):
            iterate()
            await_all()
            sort()
            fold()
            build()


if __name__ == "__main__":
    drive(float(sys.argv[1]) if len(sys.argv) > 1 else 10)
