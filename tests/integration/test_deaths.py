"""What is known of a worker that was killed, crashed or went silent, with nobody watching."""

import json
import os
import signal
import sys

import pytest

from families import kill, owner_of, processes
from harness import wait_until
from loops import findings

pytestmark = pytest.mark.once

# It prints the child's pid, and after a line the status that its own wait gives.
PARENT = """
    import os, resource, signal, sys, time, liveflame
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    child = os.fork()
    if not child:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        with liveflame.operation("import rows"):
            rows = [bytes([1]) * (1 << 20) for _ in range(64)]
            print(os.getpid())
            while True:
                sum(range(100000))
                time.sleep(0.01)
    if sys.argv[1] == "late":
        input()
    print(os.waitpid(child, 0)[1])
    input()
"""


LINE_THAT_HOLDS = next(n for n, line in enumerate(PARENT.split("\n"), 1) if "rows = " in line)


def start(spawn, reaps, options=()):
    parent = spawn.profiled(PARENT, reaps, options=options)
    worker = int(parent.readline())

    def is_known():
        parent.get("api/v1/memory").ok()
        row = processes(parent).get(worker, {})
        is_large = row.get("memory", {}).get("allocated", 0) > 32 << 20 and row["rss"] > 64 << 20
        return is_large and row["operation"]

    wait_until(is_known)
    return parent, worker


@pytest.mark.parametrize(("number", "reaps"), [(signal.SIGKILL, "late"), (signal.SIGSEGV, "soon")])
def test_a_death_has_its_signal_size_and_operation_and_the_parent_still_reaps(spawn, number, reaps):
    parent, worker = start(spawn, reaps)
    os.kill(worker, number)
    wait_until(lambda: processes(parent)[worker]["died"])
    row = processes(parent)[worker]
    assert (row["signal"], row["operation"], row["alive"]) == (number, "import rows", False)
    assert row["rss"] > 64 << 20
    (finding,) = (each for each in findings(parent) if each["kind"] == "worker_died")
    assert finding["pid"] == worker
    assert finding["stack"][-1]["line"] == LINE_THAT_HOLDS
    if reaps == "late":
        parent.send()
    assert int(parent.readline()) & 0x7F == number


# In a mount namespace of its own, where the control groups are files in the current folder.
IN_MOCK_GROUP = 'mount --bind groups /sys/fs/cgroup && exec "$@"'


@pytest.mark.skipif(os.geteuid(), reason="it takes root to mount")
def test_a_kill_that_the_control_group_has_counted_is_for_memory(spawn, tmp_path):
    def count_kills(count):
        for name in ("memory.events", "memory/memory.oom_control"):
            (tmp_path / "groups" / name).write_text(f"oom_kill {count}\n")

    (tmp_path / "groups/memory").mkdir(parents=True)
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        (tmp_path / "groups" / name).write_text(f"{1 << 30}\n")
    count_kills(3)
    parent = spawn.command(
        *("unshare", "--mount", "sh", "-c", IN_MOCK_GROUP, "sh", sys.executable),
        *("-m", "liveflame", "run", "--port=0", spawn.script(PARENT), "soon"),
    )
    worker = int(parent.readline())
    wait_until(lambda: processes(parent).get(worker, {}).get("operation"))
    wait_until(lambda: parent.get("api/v1/memory", pid=worker).ok().json()["processes"])
    assert processes(parent)[worker]["memory"]["limit"] == 1 << 30
    assert f"liveflame_container_limit_bytes {1 << 30}\n" in parent.get("metrics").body.decode()
    count_kills(4)
    kill(worker)
    wait_until(lambda: processes(parent)[worker]["died"])
    row = processes(parent)[worker]
    assert (row["out_of_memory"], row["memory_limit"]) == (True, 1 << 30)


@pytest.mark.parametrize(
    "number", [signal.SIGQUIT, *(pytest.param(n, marks=pytest.mark.slow) for n in (2, 15))]
)
def test_a_signal_that_asks_a_worker_to_stop_is_no_death(spawn, tmp_path, number):
    parent, worker = start(spawn, "soon", ["--output", "last.json"])
    os.kill(worker, number)
    assert int(parent.readline()) & 0x7F == number
    parent.send()
    parent.finish()  # which settles any doubt
    rows = json.loads((tmp_path / "last.json").read_text())["processes"]
    assert [row["died"] for row in rows] == [False, False]


def test_the_worker_that_takes_over_tells_of_the_killed_owner(spawn):
    owner = spawn.profiled(
        """
        import os, time, liveflame
        if not os.fork():
            liveflame.status()  # by its reply, the owner has sent all that it had for us
            print(os.getpid())
        time.sleep(600)
        """,
        options=["--service", "shop", "--tag", "zone=a"],
    )
    worker = int(owner.readline())
    before = owner.status()
    kill(owner.pid)
    wait_until(lambda: owner_of(owner) == worker and owner.pid in processes(owner))
    row = processes(owner)[owner.pid]
    assert (row["died"], row["signal"]) == (True, signal.SIGKILL)
    after = owner.status()
    for name in ("service", "tags", "started"):
        assert after[name] == before[name]


@pytest.mark.slow
def test_the_last_record_of_a_killed_process_has_its_late_growth(spawn, tmp_path):
    child = spawn.profiled(
        """
        import liveflame
        input()
        with liveflame.operation("load"):
            rows = bytes([1]) * (128 << 20)
            input()
        """,
        options=["--record-dir", "records"],
    )

    def newest():
        names = sorted((tmp_path / "records").glob("liveflame-*.json"))
        try:
            return names and json.loads(names[-1].read_text())["processes"][0]
        except FileNotFoundError:  # it has just been replaced
            return None

    wait_until(newest)
    child.send()
    wait_until(lambda: (newest() or {"rss": 0})["rss"] > 128 << 20)
    kill(child.pid)
    assert newest()["alive"]
