"""timings.py [SAMPLES]: times each route, format, command and Python call on a real site's profile.

The site is `bookshop.py`, in this process. Its profile has SAMPLES (1,000) samples, and then ten
times as many. Each time is the median of five, in seconds. The last line is JSON.
"""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Callable
from urllib.request import urlopen
from wsgiref.util import setup_testing_defaults

import bookshop

import liveflame

ROUNDS = 5
FORMATS = ("json", "folded", "pprof", "speedscope", "html", "text")
ROUTES = "status threads lanes tasks findings operations processes timeline openapi.json".split()
PAGES = ("/api/books/", "/api/authors/", "/catalogue/")

application = liveflame.WSGIMiddleware(bookshop.application)


def serve_until(samples: int) -> None:
    """At 1,000 Hz, so as not to take minutes."""
    liveflame.start(hz=1000)
    while liveflame.status()["samples"] < samples:
        for page in PAGES:
            environ = {"PATH_INFO": page}
            setup_testing_defaults(environ)
            body = application(environ, lambda *reply: None)
            assert b"".join(body)
            body.close()
    liveflame.stop()


def fetch(url: str) -> None:
    with urlopen(url) as reply:
        reply.read()


def command(*words: object) -> None:
    program = Path(sys.executable).with_name("liveflame")
    subprocess.run([str(word) for word in (program, *words)], capture_output=True, check=True)


def median_seconds(job: Callable[[], object]) -> float:
    times = []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        job()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def first_paint(url: str) -> float:
    visitor = ["node", str(Path(__file__).with_name("visitor.js")), url]
    orders = "paint\n" * ROUNDS
    said = subprocess.run(visitor, input=orders, capture_output=True, text=True, check=True).stdout
    return statistics.median(map(float, said.split()[1:])) / 1000


def measure(url: str, saved: Path) -> dict[str, float]:
    saved.write_bytes(liveflame.export("json", mode="all"))
    paths = [*(f"api/v1/profile?format={each}" for each in FORMATS), "metrics"]
    paths += (f"api/v1/{route}" for route in ROUTES)
    jobs: dict[str, Callable[[], object]] = {
        **{f"`GET /{path}`": partial(fetch, url + path) for path in paths},
        "`liveflame ps`": partial(command, "ps"),
        "`liveflame dump URL`": partial(command, "dump", url),
        "`liveflame report URL`": partial(command, "report", url),
        "`liveflame report FILE`": partial(command, "report", saved),
        "`liveflame diff FILE FILE`": partial(command, "diff", saved, saved),
        "`status()`": liveflame.status,
        **{f'`export("{each}")`': partial(liveflame.export, each) for each in FORMATS},
        "`start()` and `stop()`": lambda: (liveflame.start(), liveflame.stop()),
    }
    times = {"The page's first flame graph": first_paint(url)}
    return {**{name: median_seconds(job) for name, job in jobs.items()}, **times}


def main(usual: int = 1000) -> None:
    url = liveflame.serve(port=0, paused=True, capture="perf").url.rstrip("/") + "/"
    times = {}
    with tempfile.TemporaryDirectory() as folder:
        for samples in (usual, 10 * usual):
            serve_until(samples)
            times[f"{samples:,} samples"] = measure(url, Path(folder) / "profile.json")
    print(json.dumps({"times": times}))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
