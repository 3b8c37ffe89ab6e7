"""Load, by `wrk` or one request at a time, against a service of the benchmark's own."""

from __future__ import annotations

import json
import random
import time
from typing import Any

from harness import Child, Spawner, request

_REPORT = """
function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"speed": %f, "p50": %f, "p99": %f, "errors": %d}',
    summary.requests / summary.duration * 1e6, latency:percentile(50) / 1e6,
    latency:percentile(99) / 1e6,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
"""


def start_load(spawn: Spawner, url: str, seconds: float) -> Child:
    script = spawn.directory / "report.lua"
    script.write_text(_REPORT)
    flags = ["--threads", 1, "--connections", 8, "--duration", max(round(seconds), 1)]
    load: Child = spawn.command("wrk", *flags, "--script", script, url)
    return load


def finish_load(load: Child, seconds: float) -> dict[str, Any]:
    figures: dict[str, Any] = json.loads(load.finish(seconds + 30).splitlines()[-1])
    assert not figures.pop("errors"), f"requests failed: {load.stdout}"
    assert figures["speed"], "no request was answered"
    return figures


def trickle(url: str, seconds: float, rate: float = 10) -> dict[str, Any]:
    """Requests at random moments, `rate` in a second."""
    began = time.monotonic()
    for moment in sorted(random.uniform(0, seconds) for _ in range(round(seconds * rate))):
        time.sleep(max(began + moment - time.monotonic(), 0))
        request("GET", url).ok()
    time.sleep(max(began + seconds - time.monotonic(), 0))
    return {"speed": rate}
