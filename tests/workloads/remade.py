"""A call chain whose code is freed and made again, under new names, some forty times a second.

Truth: below `drive` is `even` or `odd`, and then link1_N, link2_N and link3_N, as far as the stack
goes, with one N that is even or odd to match.
Usage: remade.py [SECONDS]
"""

import gc
import itertools
import sys
import time

SOURCE = """
def link3_{0}(x):
    return x + 1

def link2_{0}(x):
    return link3_{0}(x)

def link1_{0}(x):
    return link2_{0}(x)
"""


def even(link):
    for i in range(150_000):
        link(i)


def odd(link):
    for i in range(150_000):
        link(i)


def drive(seconds):
    end = time.monotonic() + seconds
    for number in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count(10_000)):
        scope = {}
        exec(compile(SOURCE.format(number), "links.py", "exec"), scope)
        (odd if number % 2 else even)(scope[f"link1_{number}"])
        scope.clear()
        gc.collect()  # a free-threaded build frees code only here


if __name__ == "__main__":
    drive(float(sys.argv[1]) if len(sys.argv) > 1 else 10)
