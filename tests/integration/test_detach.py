"""`POST /api/v1/detach`, and attaching to a whole family before and after it."""

import re
import socket
import sys
import threading
from pathlib import Path

import pytest

from families import freeze, living, pids_in
from harness import BANNER, Api, request, wait_until
from launching import LIVEFLAME


def traces_in(pid):
    """The names of our threads, and the kernel's list of timers."""
    try:
        names = [(task / "comm").read_text() for task in Path(f"/proc/{pid}/task").iterdir()]
    except OSError:  # one has just ended
        return ["changing"]
    timers = Path(f"/proc/{pid}/timers").read_text().splitlines()
    return [name for name in names if name.startswith("liveflame")] + timers


def detach(api):
    pids = api.post("api/v1/detach").ok().json()["detached"]
    wait_until(lambda: not any(map(traces_in, pids)))
    with pytest.raises(ConnectionRefusedError):
        api.get("debug/pprof/profile", seconds=1)
    return set(pids)


def test_nothing_is_left_in_the_owner_or_a_worker_and_it_can_serve_again(spawn, tmp_path):
    child = spawn.plain(
        """
        import gc, os, re, sys, time, liveflame

        def state():
            with open("/proc/self/status") as status:
                caught = int(re.search(r"SigCgt:\\s(\\w+)", status.read())[1], 16)
            return sorted(os.listdir("/proc/self/fd")), list(gc.callbacks), caught >> 14 & 1

        def check():
            print(state() == before and "_LIVEFLAME_FAMILY" not in os.environ or state())

        before = state()
        server = liveflame.serve(port=0, hz=50, output="profile.json")
        near, far = os.pipe()
        if not os.fork():
            os.close(far)
            print(os.getpid())
            os.read(near, 1)
            os.close(near)
            check()
            os._exit(0)
        os.close(near)
        input()
        os.close(far)
        os.wait()
        check()
        server.close()
        print(liveflame.serve(port=0).url)
        input()
        """
    )
    worker = int(child.readline())
    wait_until(lambda: worker in living(child))
    started = child.status()["started"]
    assert detach(child) == {child.pid, worker}
    assert (tmp_path / "profile.json").exists()
    child.send()
    child.expect("True")
    child.expect("True")
    again = Api(child.readline())
    status = again.status()
    assert (status["sampling"], status["hz"], living(again)) == (True, 100, {child.pid})
    assert status["started"] > started
    child.send()
    child.finish()


def attach_all(spawn, pid):
    child = spawn.command(LIVEFLAME, "attach", "--port=0", "--timeout=60", pid)
    assert child.wait(240) == 0, child.stderr
    return Api(BANNER.fullmatch(child.stdout).group(1)), child.stderr


@pytest.mark.once
@pytest.mark.slow
def test_attach_goes_past_other_programs_and_names_the_one_it_cannot_reach(spawn):
    parent = spawn.plain(
        """
        import subprocess, sys
        wait = "import os; print(os.getpid()); input()"
        input()
        first = subprocess.Popen([sys.executable, "-c", wait], stdin=subprocess.PIPE)
        input()
        shell = ["sh", "-c", '"$0" -c "$1"; true', sys.executable, wait]
        second = subprocess.Popen(shell, stdin=subprocess.PIPE)
        input()
        """
    )
    parent.send()
    stopped = int(parent.readline())
    parent.send()
    grandchild = int(parent.readline())
    freeze(stopped)
    api, told = attach_all(spawn, parent.pid)
    assert re.fullmatch(
        f"liveflame: cannot attach to its descendant {stopped}: it is stopped.*\n"
        f"liveflame: also attached to {grandchild}\n",
        told,
    )
    wait_until(lambda: living(api) == {parent.pid, grandchild})


@pytest.mark.once
@pytest.mark.slow
@pytest.mark.timeout(600)
def test_gunicorn_under_load_is_attached_detached_and_attached_again(spawn, tmp_path):
    (tmp_path / "shop.py").write_text(
        "import os\n"
        "def application(environ, start_response):\n"
        "    sum(range(100000))\n"
        "    start_response('200 OK', [])\n"
        "    return [b'%d' % os.getpid()]\n"
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        words = ["-m", "gunicorn", "-w2", "-t120", f"-bfd://{listener.fileno()}", "shop"]
        master = spawn.command(sys.executable, *words, pass_fds=[listener.fileno()])
    workers, failures, is_over = set(), [], threading.Event()

    def load():
        while not is_over.wait(0.002):
            try:
                workers.add(int(request("GET", url).ok().body))
            except Exception as error:
                failures.append(error)

    clients = [threading.Thread(target=load) for _ in range(2)]
    for client in clients:
        client.start()
    try:
        wait_until(lambda: len(workers) == 2)
        for _ in range(2):
            api, _ = attach_all(spawn, master.pid)
            wait_until(lambda api=api: pids_in(api, "application") == workers)
            assert detach(api) == {master.pid, *workers}
    finally:
        is_over.set()
        for client in clients:
            client.join()
    assert (failures, len(workers)) == ([], 2)
