"""soak.py SECONDS: a long run at the smallest memory limit, in which nothing may keep growing.

The load comes in rounds. The process is measured at rest between them, so counts can be exact.
"""

import os
import sys
from pathlib import Path
from typing import NamedTuple

from clients import load
from runner import run

from harness import TIMEOUT, wait_until

ROUNDS = 20
MIB = 1 << 20
LIMIT = 8 * MIB


class Reading(NamedTuple):
    rss: int
    kept: int
    process_cpu: float
    profile_cpu: float


def handles(pid):
    """Descriptors, timers and threads."""
    process = Path(f"/proc/{pid}")
    timers = (process / "timers").read_text().count("ID:")
    return len(os.listdir(process / "fd")), timers, len(os.listdir(process / "task"))


def measure(child):
    samples = child.profile(pid=child.pid)["samples"]
    fields = Path(f"/proc/{child.pid}/stat").read_text().rpartition(")")[2].split()
    return Reading(
        rss=int(fields[21]) * os.sysconf("SC_PAGESIZE"),
        kept=child.status()["memory_bytes"],
        process_cpu=(int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"),
        profile_cpu=sum(sample["cpu"] for sample in samples) / 1e6,
    )


def soak(child, seconds):
    child.expect("ready")
    wait_until(lambda: handles(child.pid)[1])
    at_rest = handles(child.pid)
    child.send(1)  # the first worker brings its tables
    child.read_json()
    child.post("api/v1/reset").ok()
    wait_until(lambda: handles(child.pid) == at_rest)
    readings = [measure(child)]
    exchanges = 0
    print("round  RSS MiB  kept MiB  process CPU  profile CPU  (descriptors, timers, threads)")
    for number in range(1, ROUNDS + 1):
        with load(child, pause=0.1) as taken:
            child.send(seconds / ROUNDS)
            done = child.read_json(seconds / ROUNDS + TIMEOUT)
        exchanges += len(taken)
        try:
            wait_until(lambda: handles(child.pid) == at_rest)
        except AssertionError:
            sys.exit(f"(descriptors, timers, threads): {at_rest}, and now {handles(child.pid)}")
        now = measure(child)
        readings.append(now)
        print(
            f"{number:5} {now.rss / MIB:8.2f} {now.kept / MIB:9.2f} {now.process_cpu:12.2f}"
            f" {now.profile_cpu:12.2f}  {at_rest}",
            flush=True,
        )
    print(f"{done}, {exchanges} requests and messages; lost: {child.status()['lost']}")
    # The history lengthens up to its limit. Without it, only buffers may have grown.
    left = child.post("api/v1/reset").ok().json()["memory_bytes"] - readings[0].kept
    print(f"after a reset, {left / MIB:+.2f} MiB is kept")
    assert left < MIB / 4
    child.process.stdin.close()
    child.finish()
    return readings


def check_readings(readings):
    first, last = readings[0], readings[-1]
    early, late = readings[: ROUNDS // 2 + 1], readings[ROUNDS // 2 + 1 :]
    assert max(reading.kept for reading in readings) <= LIMIT

    # The host needs a little for itself. In a short run, the store is still filling up.
    growth = max(reading.rss for reading in readings) - first.rss
    assert growth <= LIMIT + 4 * MIB, f"RSS grew by {growth / MIB:.2f} MiB in all"
    filling = max(0, max(r.kept for r in late) - max(r.kept for r in early))
    late_growth = max(r.rss for r in late) - max(r.rss for r in early)
    assert late_growth <= filling + MIB, (
        f"RSS grew by {late_growth / MIB:.2f} MiB in the second half"
    )

    share = (last.profile_cpu - first.profile_cpu) / (last.process_cpu - first.process_cpu)
    assert 0.98 <= share <= 1.02, f"the profile has {share:.1%} of the process's CPU time"
    print(f"ok: RSS {late_growth / MIB:+.2f} MiB in the second half, {share:.2%} of the CPU time")


def main(spawn, seconds):
    host = Path(__file__).resolve().with_name("soak_host.py")
    # A free-threaded build's allocator would keep what the host has freed resident for a while.
    env = {"MIMALLOC_PURGE_DELAY": "0"}
    child = spawn.profiled(host, options=["--profiler-memory", LIMIT, "--hz", 250], env=env)
    check_readings(soak(child, seconds))


if __name__ == "__main__":
    run(main)
