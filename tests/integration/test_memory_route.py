"""`/api/v1/memory`, and the same figures in the metrics and a saved file."""

import json
import re

import pytest

import liveflame._native
from families import living
from harness import wait_until

pytestmark = pytest.mark.once


def test_each_process_has_its_own_breakdown(spawn):
    child = spawn.profiled(
        """
        import os, time
        if not os.fork():
            table = bytes([1]) * (64 << 20)
            print(os.getpid())
        time.sleep(600)
        """
    )
    worker = int(child.readline())
    wait_until(lambda: worker in living(child))

    def measure():
        rows = {row["pid"]: row for row in child.get("api/v1/memory").ok().json()["processes"]}
        return rows.get(worker, {}).get("allocated", 0) >= 64 << 20 and rows

    rows = wait_until(measure)
    assert set(rows) == {child.pid, worker}
    assert rows[child.pid]["allocated"] < 32 << 20
    for row in rows.values():
        assert sum(kind["bytes"] for kind in row["kinds"]) == row["rss"] <= row["peak_rss"]
    (only,) = child.get("api/v1/memory", pid=worker).ok().json()["processes"]
    assert only["pid"] == worker

    metrics = child.get("metrics").ok().body.decode()
    assert int(re.search(r"^liveflame_heap_bytes (\d+)", metrics, re.MULTILINE)[1]) >= 64 << 20
    assert 'liveflame_resident_by_kind_bytes{kind="unexplained"}' in metrics

    saved = child.get("api/v1/profile", mode="all").ok().body
    _, loaded = liveflame._native.convert(saved, ((b"format", b"json"), (b"mode", b"all")))
    assert json.loads(loaded)["processes"] == json.loads(saved)["processes"]
    assert all(row["memory"]["kinds"] for row in json.loads(saved)["processes"])
