"""What the tests of tasks, greenlets and findings share."""

import sys
import sysconfig
import textwrap

import pytest

from harness import function_of

FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
HAS_GIL = getattr(sys, "_is_gil_enabled", lambda: True)()

# Only a library with no build for this interpreter is skipped. One that is missing fails.
needs_gevent = pytest.mark.skipif(FREE_THREADED, reason="gevent has no free-threaded build")
needs_uvloop = pytest.mark.skipif(
    FREE_THREADED and sys.version_info < (3, 14), reason="uvloop has no build for 3.13t"
)
on_both_loops = pytest.mark.parametrize(
    "loop", ["asyncio", pytest.param("uvloop", marks=needs_uvloop)]
)

# greenlet's one build for 3.13t would turn the GIL on, with a warning.
GREENLET_ENV = {"PYTHON_GIL": "1"} if FREE_THREADED and sys.version_info < (3, 14) else {}

PRELUDE = """
import asyncio, importlib, json, sys, threading, time

def new_loop():
    return importlib.import_module(sys.argv[1] if sys.argv[1:] else "asyncio").new_event_loop()

def run(coroutine):
    global loop
    loop = new_loop()
    asyncio.set_event_loop(loop)
    return loop.run_until_complete(coroutine)

async def settle():
    for _ in range(20):
        await asyncio.sleep(0)

async def forever():
    await asyncio.get_running_loop().create_future()

def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(200):
            pass
"""


def with_loop(source):
    return PRELUDE + textwrap.dedent(source)


def short(function):
    """Without its class, which only Python 3.11 and later know."""
    return function.rsplit(".", 1)[-1]


def listing(child, **query):
    return child.get("api/v1/tasks", **query).ok().json()


def by_name(child, **query):
    return {task["name"]: task for task in listing(child, **query)["tasks"]}


def findings(child):
    return child.get("api/v1/findings").ok().json()["findings"]


def seconds_by_chain(stacks):
    """Folded stacks as {(function, ...): seconds}."""
    chains = {}
    for stack, weight in stacks.items():
        chain = tuple(short(function_of(frame)) for frame in stack)
        chains[chain] = chains.get(chain, 0) + weight / 1e6
    return chains


def seconds_under(chains, function):
    return sum(seconds for chain, seconds in chains.items() if function in chain)
