"""Two leaks, beside much churn and a table that is loaded once. Needs numpy.

Truth: `remember` keeps about 2 MiB a second and `embed` 4 MiB. `digest` allocates the most and
keeps nothing. `load_table` holds about 50 MiB, and is no leak. It ends after two minutes.
"""

import json
import time

import numpy

ROUNDS_A_SECOND = 50
cache, vectors = {}, []


def load_table():
    return [bytes(1000) + n.to_bytes(4, "big") for n in range(50_000)]


def remember(n):
    for k in range(200):
        cache[n, k] = "x" * 90 + str(k)


def embed():
    vectors.append(numpy.ones(10_500))


def digest():
    return len(json.loads(json.dumps([{"id": k, "name": str(k)} for k in range(2000)])))


table, start = load_table(), time.monotonic()
for n in range(120 * ROUNDS_A_SECOND):
    remember(n)
    embed()
    digest()
    time.sleep(max(0, start + n / ROUNDS_A_SECOND - time.monotonic()))
