"""What is known of a worker that was killed, crashed or went silent, with nobody watching."""

import json
import os
import signal

import pytest

from families import freeze, kill, owner_of, processes
from harness import wait_until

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


def start(spawn, reaps, options=()):
    parent = spawn.profiled(PARENT, reaps, options=options)
    worker = int(parent.readline())

    def is_known():
        row = processes(parent).get(worker, {})
        return row.get("operation") and row["rss"] > 64 << 20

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
    assert not row["out_of_memory"]
    if reaps == "late":
        parent.send()
    assert int(parent.readline()) & 0x7F == number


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
def test_a_stopped_worker_is_reported_while_nobody_asks(spawn):
    parent, worker = start(spawn, "soon")
    freeze(worker)
    wait_until(lambda: f"silent_worker in pid {worker}" in parent.stderr, timeout=60)
    os.kill(worker, signal.SIGCONT)
    wait_until(lambda: not processes(parent)[worker]["silent"])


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
