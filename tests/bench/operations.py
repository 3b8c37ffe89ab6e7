"""operations.py [ROUNDS]: what one operation costs the thread that makes it, in nanoseconds.

Each use is timed against the same code without it, on the thread's CPU clock, with sampling off and
on in turns. A row gives the median of the rounds, and their middle half.
"""

import asyncio
import random
import statistics
import sys
import time
from wsgiref.util import setup_testing_defaults

import liveflame

CALLS = 20_000
ENVIRON, SCOPE = {}, {"type": "http", "method": "GET"}
START = {"type": "http.response.start", "headers": [(b"content-length", b"0")]}


def nothing(*unused):
    pass


async def idle(*unused):
    pass


def wsgi(environ, respond):
    respond("200 OK", [])
    return [b""]


async def asgi(scope, receive, send):
    await send(START)
    await send({"type": "http.response.body"})


def empty():
    for _ in range(CALLS):
        pass


def operations():
    for _ in range(CALLS):
        with liveflame.operation("checkout"):
            pass


def labels():
    for _ in range(CALLS):
        with liveflame.label(tenant="acme"):
            pass


def calling(function, *arguments):
    def run():
        for _ in range(CALLS):
            function(*arguments)

    return run


def awaiting(function, *arguments):
    async def run():
        for _ in range(CALLS):
            await function(*arguments)

    return lambda: asyncio.run(run())


CHECKOUT = liveflame.operation("checkout")
USES = {
    "with operation(...)": (empty, operations),
    "with label(...)": (empty, labels),
    "a decorated function": (calling(nothing), calling(CHECKOUT(nothing))),
    "a decorated coroutine": (awaiting(idle), awaiting(CHECKOUT(idle))),
    "WSGIMiddleware": [
        calling(app, ENVIRON, nothing) for app in (wsgi, liveflame.WSGIMiddleware(wsgi))
    ],
    "ASGIMiddleware": [
        awaiting(app, SCOPE, None, idle) for app in (asgi, liveflame.ASGIMiddleware(asgi))
    ],
}


def nanoseconds_each(run):
    began = time.thread_time_ns()
    run()
    return (time.thread_time_ns() - began) / CALLS


def main(rounds=21):
    setup_testing_defaults(ENVIRON)
    costs = {(name, state): [] for name in USES for state in ("off", "on")}
    for _ in range(rounds):
        for state in random.sample(["off", "on"], 2):
            liveflame.start() if state == "on" else liveflame.stop()
            for name, (bare, used) in USES.items():
                costs[name, state].append(nanoseconds_each(used) - nanoseconds_each(bare))
    liveflame.stop()
    for name in USES:
        row = f"{name:22}"
        for state in ("off", "on"):
            low, middle, high = statistics.quantiles(costs[name, state])
            row += f"   {state} {middle:5.0f} ({low:.0f} to {high:.0f})"
        print(row)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
