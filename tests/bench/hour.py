"""How long a query over a full hour takes, and whether a sample is lost meanwhile.

    PYTHONPATH=tests/integration build/venv/bin/python tests/bench/hour.py [WORKERS]

A real process, with one busy thread and the default limit, is given an hour of WORKERS (4) workers
at 100 Hz. Each time is from the request to the last byte, over HTTP. The last line is JSON.
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import backlog
from harness import Spawner

ROUNDS = 7
QUERIES = {
    "cpu json": ("profile", {}),
    "cpu folded": ("profile", {"format": "folded"}),
    "cpu pprof": ("profile", {"format": "pprof"}),
    "wall json by line": ("profile", {"mode": "wall", "lines": "true"}),
    "one operation": ("profile", {"label": "operation:GET /7"}),
    "all json": ("profile", {"mode": "all"}),
    "lanes": ("lanes", {}),
    "timeline": ("timeline", {}),
}


def own_cpu(host):
    """The process's CPU time, less its busy thread's. Unlike a wait, it holds on a busy machine."""
    host.send()
    busy, whole = map(float, host.readline().split())
    return whole - busy


def measure(host):
    times = {name: [] for name in QUERIES}
    cpu = {name: [] for name in QUERIES}
    sizes = {}
    before = host.status()
    for _ in range(ROUNDS):
        for name, (route, query) in QUERIES.items():
            used = own_cpu(host)
            start = time.perf_counter()
            sizes[name] = len(host.get(f"api/v1/{route}", last=3600, **query).ok().body)
            times[name].append(round(time.perf_counter() - start, 4))
            cpu[name].append(round(own_cpu(host) - used, 4))
    after = host.status()
    lost = {reason: count - before["lost"][reason] for reason, count in after["lost"].items()}
    return {
        "queries": times,
        "cpu": cpu,
        "reply_bytes": sizes,
        "memory_bytes": before["memory_bytes"],
        "samples": after["samples"] - before["samples"],
        "lost": lost["buffer_full"] + lost["memory_limit"],
        "lost_by_reason": lost,
    }


def main(workers="4"):
    with tempfile.TemporaryDirectory() as directory:
        (Path(directory) / "run").mkdir()
        spawn = Spawner(Path(directory) / "run")
        try:
            result = measure(backlog.with_an_hour(spawn, int(workers), hz=100)[0])
        finally:
            spawn.close()
    for name, times in result["queries"].items():
        median, size = statistics.median(times) * 1e3, result["reply_bytes"][name] / 1e6
        cpu = statistics.median(result["cpu"][name]) * 1e3
        print(f"{name:18} {median:5.0f} ms, {cpu:4.0f} ms of CPU, {size:5.2f} MB")
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
