"""Who may join a root service's family, among processes of made-up users."""

import os
import shutil
import sys

import pytest

from families import processes, seconds_in
from harness import wait_until
from profiles import with_burn

pytestmark = [
    pytest.mark.once,
    pytest.mark.skipif(os.geteuid(), reason="only root can become another user"),
]

# A made-up user may be unable to read this interpreter's files. So it loads all that it needs, and
# only then becomes that user and does what the start of a Python does with the ticket.
CALLER = with_burn("""
    import json, os, signal, sys, liveflame
    from liveflame._boot import startup

    def outcome(call):
        try:
            call()
        except RuntimeError as error:
            return str(error)
        return True

    def work():
        burn(0.1)

    def become(user):
        os.setgid(user)
        os.setuid(user)

    def report():
        work()
        calls = {
            "status": liveflame.status,
            "start": liveflame.start,
            "own": lambda: liveflame.export("folded", pid=os.getpid()),
            "export": lambda: liveflame.export("folded"),
            "other": lambda: liveflame.export("folded", pid=os.getppid(), thread="pid"),
        }
        outcomes = {name: outcome(call) for name, call in calls.items()}
        outcomes["sees"] = liveflame.status()["pid"]
        outcomes["stop"] = sys.argv[1] == "stop" and outcome(liveflame.stop)
        print(json.dumps([os.getpid(), outcomes]))
        input()

    def join_as(user, ticket):
        liveflame.status()
        become(user)
        os.environ["_LIVEFLAME_FAMILY"] = ticket
        startup._join()

    def fork():
        if os.fork():
            signal.pause()

    def daemonize():
        for _ in range(2):
            if os.fork():
                os._exit(0)
        os.closerange(3, 200)
""")

SERVICE = """
    import os, signal, subprocess, sys
    ticket = os.environ["_LIVEFLAME_FAMILY"]
    print(ticket)
    if sys.argv[1:]:
        del os.environ["_LIVEFLAME_FAMILY"]
        subprocess.run([sys.executable, *sys.argv[1:], ticket])
    signal.pause()
"""
JOINS_AS_ANOTHER = CALLER + "join_as(54321, sys.argv[2])\n"
ALLOWED = {"status": True, "start": True, "own": True, "export": True, "other": True}


def test_the_variable_alone_lets_nobody_in(spawn):
    service = spawn.profiled(SERVICE)
    outsider = spawn.plain(JOINS_AS_ANOTHER + "report()", "stop", service.readline())
    pid, outcomes = outsider.read_json()
    assert outcomes["sees"] == pid  # a profiler of its own
    assert service.status()["sampling"]
    assert set(processes(service)) == {service.pid}


@pytest.mark.parametrize("then", ["", "liveflame.status(); daemonize()"], ids=["child", "daemon"])
def test_a_child_started_as_another_user_is_profiled_and_sees_only_itself(spawn, then):
    service = spawn.profiled(SERVICE, spawn.script(f"{JOINS_AS_ANOTHER}{then}\nreport()"), "stop")
    service.readline()
    pid, outcomes = service.read_json()
    assert outcomes.pop("sees") == service.pid
    assert {name for name in outcomes if outcomes[name] is True} == {"status", "start", "own"}
    assert "started as another user" in outcomes["export"]
    assert service.status()["sampling"]
    assert seconds_in(service, "work", pid=pid) == pytest.approx(0.1, abs=0.06)


@pytest.mark.once
def test_a_child_started_as_another_user_cannot_start_sampling_by_an_export(spawn):
    steps = 'print(outcome(lambda: liveflame.export("folded", pid=os.getpid(), seconds=0.01)))'
    child = spawn.script(JOINS_AS_ANOTHER + steps)
    service = spawn.profiled(SERVICE, child, "", options=["--paused"])
    service.readline()
    assert "may not start sampling" in service.readline()


@pytest.mark.parametrize(
    "steps",
    [
        "fork(); become(54321)",
        "fork(); become(54321); fork()",
        "fork(); become(54321); daemonize()",
    ],
    ids=["after its fork", "before its fork", "as a daemon"],
)
def test_a_fork_that_drops_its_privileges_keeps_its_rights(spawn, steps):
    service = spawn.profiled(f"{CALLER}{steps}\nreport()", "")
    pid, outcomes = service.read_json()
    assert outcomes == {**ALLOWED, "sees": service.pid, "stop": False}
    assert seconds_in(service, "work", pid=pid) == pytest.approx(0.1, abs=0.06)


def test_a_spawned_worker_that_drops_its_privileges_later_keeps_its_rights(spawn):
    steps = "join_as(0, sys.argv[2]); liveflame.status(); become(54321); daemonize(); report()"
    service = spawn.profiled(SERVICE, spawn.script(CALLER + steps), "")
    service.readline()
    assert service.read_json()[1] == {**ALLOWED, "sees": service.pid, "stop": False}


CROWD = """
    import os, resource, signal, liveflame
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
    files = []
    try:
        while True:
            files.append(os.open(os.devnull, os.O_RDONLY))
    except OSError:
        pass
    for _ in range(20):
        os.close(files.pop())
    for _ in range(20):
        if not os.fork():
            signal.pause()
    liveflame.status()
    files += [os.open(os.devnull, os.O_RDONLY) for _ in range(20)]
    for number in files:
        os.close(number)
    print("opened")
    signal.pause()
"""


def test_workers_wait_for_descriptors_that_the_host_can_spare(spawn):
    service = spawn.profiled(CROWD)
    service.expect("opened")
    wait_until(lambda: len({row["pid"] for row in service.threads()}) == 21)


IN_GVISOR = with_burn("""
    import json, os, subprocess, sys, liveflame

    def work():
        burn(0.1)

    liveflame.serve(port=0)
    ticket = os.environ.pop("_LIVEFLAME_FAMILY")
    forks = []
    for _ in range(2):
        forks.append(os.fork())
        if not forks[-1]:
            work()
            os._exit(0)
        os.wait()
    subprocess.run([sys.executable, "-c", sys.argv[1], "stop", ticket], input=b"\\n", check=True)
    has_time = [bool(liveflame.export("folded", pid=pid)) for pid in forks]
    print(json.dumps([has_time, liveflame.status()["sampling"]]))
""")


@pytest.mark.slow
def test_under_gvisor_workers_have_their_own_pids_and_users(spawn, tmp_path):
    assert shutil.which("runsc"), "install Debian's runsc"
    sandbox = ["runsc", "--network=none", "--ignore-cgroups", f"--root={tmp_path}/runsc", "do"]
    # It has a /tmp of its own, so the programs go by the command line.
    caller = JOINS_AS_ANOTHER + "report()"
    service = spawn.command(*sandbox, sys.executable, "-c", IN_GVISOR, caller, cwd="/")
    assert "started as another user" in service.read_json()[1]["stop"]
    assert service.read_json() == [[True, True], True]
    assert service.wait() == 0
