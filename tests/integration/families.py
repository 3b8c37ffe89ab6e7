"""What the tests of several processes on one page share."""

import os
import signal

from harness import wait_until, weight_under


def processes(api):
    return {row["pid"]: row for row in api.get("api/v1/processes").ok().json()["processes"]}


def living(api):
    return {pid for pid, row in processes(api).items() if row["alive"]}


def seconds_in(api, function, **query):
    return weight_under(api.folded(**query), function) / 1e6


def pids_in(api, function):
    """The processes that have CPU time under `function`."""
    return {pid for pid in processes(api) if seconds_in(api, function, pid=pid)}


def owner_of(api):
    """The pid that answers, or None while the port is between owners."""
    try:
        return api.status()["pid"]
    except OSError:
        return None


def state_of(pid):
    try:
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().rpartition(")")[2].split()[0]
    except OSError:
        return "X"


def freeze(pid):
    os.kill(pid, signal.SIGSTOP)
    tasks = f"/proc/{pid}/task"
    wait_until(lambda: all(state_of(tid) == "T" for tid in os.listdir(tasks)))


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: state_of(pid) in "ZX")
