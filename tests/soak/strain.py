"""strain.py SECONDS: strain_host.py at --native --hz 1000, under dumps and task lists.

It must neither crash nor hang, and stay under the memory limit.
"""

import sys
import time
from pathlib import Path

from runner import run

from extension import build_callbacks
from profiles import Profile

DUMP = ("dump", "--all", "--native")


def strain(spawn, seconds):
    program = Path(__file__).resolve().with_name("strain_host.py")
    env = build_callbacks(spawn.directory)
    child = spawn.profiled(program, seconds, options=["--native", "--hz", 1000], env=env)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        assert child.get("api/v1/threads", native="true").ok().json()["threads"]
        child.get("api/v1/tasks").ok()
        child.profile(mode="tasks", nest="true", seconds=0.5)
        child.profile(mode="heap")
        child.get("api/v1/memory").ok()
        status = child.status()
        assert status["memory_bytes"] <= status["memory_limit_bytes"], status
    try:
        done = child.read_json()
    except AssertionError:  # it hangs: show where
        print(spawn.command(sys.executable, "-m", "liveflame", *DUMP, child.url).finish())
        raise
    assert len(done) == 7, done
    profile = Profile.of(child)
    assert profile.seconds("cpu", "shop::fail") > 0
    status = child.status()
    child.send()
    child.finish()
    print(f"ok: {done}, {status['samples']} samples; lost: {status['lost']}")


if __name__ == "__main__":
    run(strain)
