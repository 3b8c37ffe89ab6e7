"""When the owner of the page goes, another process of its family takes over."""

import os
import signal
import socket

import pytest

from families import freeze, kill, living, owner_of, processes, seconds_in
from harness import request, wait_until
from profiles import Profile, functions_of, with_burn

pytestmark = pytest.mark.once

DAEMON = with_burn("""
    import os, sys, liveflame

    def before():
        with liveflame.operation("setup"):
            burn(0.1)

    def between():
        burn(0.1)

    def after():
        burn(0.1)

    def wait_for_the_test():
        os.read(orders, 1)

    before()
    orders, replies = os.dup2(0, 200), os.dup2(1, 201)
    for step in (between, int):
        if os.fork():
            (sys.exit if sys.argv[1] == "exit" else os._exit)(0)
        step()
    os.closerange(0, 200)
    numbers = [os.open(os.devnull, os.O_RDWR) for _ in range(10)]
    if len(sys.argv) > 2:
        os.setgid(54321)
        os.setuid(54321)
    after()
    os.write(replies, b"%d %d\\n" % (os.getpid(), numbers == list(range(10))))
    wait_for_the_test()
""")


@pytest.mark.parametrize("way_out", ["exit", "_exit"])
def test_a_daemon_takes_the_page_and_the_output(spawn, tmp_path, way_out):
    output = tmp_path / "profile.json"
    page = spawn.profiled(DAEMON, way_out, options=["--output", output])
    daemon, got_the_lowest_numbers = map(int, page.readline().split())
    assert got_the_lowest_numbers
    wait_until(lambda: owner_of(page) == daemon)
    for function in ("before", "between", "after"):
        assert seconds_in(page, function) == pytest.approx(0.1, abs=0.06), function
    (operation,) = page.get("api/v1/operations").ok().json()["operations"]
    assert (operation["name"], operation["count"]) == ("setup", 1)
    (row,) = page.threads()
    assert (row["id"], row["name"]) == (daemon, "MainThread")
    wait_until(lambda: "wait_for_the_test" in functions_of(page.threads()[0]))
    page.send()
    page.finish()
    assert Profile.load(output).seconds("cpu", "after") > 0.04


def test_a_daemon_that_ends_before_it_has_taken_over_writes_everything(spawn, tmp_path):
    output = tmp_path / "profile.json"
    program = DAEMON.replace("\nwait_for_the_test()", "")
    spawn.profiled(program, "_exit", options=["--output", output]).finish()
    for function in ("before", "between", "after"):
        assert Profile.load(output).seconds("cpu", function) == pytest.approx(0.1, abs=0.06)


@pytest.mark.skipif(os.geteuid(), reason="only root can become another user")
def test_a_daemon_that_has_dropped_its_privileges_keeps_the_token(spawn):
    page = spawn.profiled(DAEMON, "_exit", "drop", options=["--token", "sesame"])
    daemon = int(page.readline().split()[0])

    def ask(token):
        try:
            url = page.url_of("api/v1/status")
            return request("GET", url, headers={"Authorization": f"Bearer {token}"})
        except OSError:
            return None

    wait_until(lambda: (reply := ask("sesame")) and reply.json()["pid"] == daemon)
    assert ask("barley").status == 401


FAILED_EXEC = with_burn("""
    import os, subprocess, sys, liveflame

    def before():
        burn(0.2)

    before()
    wait = "import liveflame; liveflame.status(); print('joined'); input()"
    if sys.argv[1] == "spawn":
        subprocess.Popen([sys.executable, "-c", wait])
    elif not os.fork():
        exec(wait)
    while not os.path.exists("go"):
        time.sleep(0.01)
    with open("not-a-program", "w") as file:
        os.chmod(file.name, 0o700)
    for _ in range(2):
        try:
            os.execv(file.name, [file.name])
        except OSError:
            print("failed")
    os.wait()
""")


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_an_owner_whose_exec_fails_does_not_get_its_history_twice(spawn, tmp_path, start):
    page = spawn.profiled(FAILED_EXEC, start)
    page.expect("joined")
    (tmp_path / "go").touch()
    page.expect("failed")
    page.expect("failed")
    wait_until(lambda: len(living(page)) == 2)
    assert owner_of(page) == page.pid
    assert seconds_in(page, "before") == pytest.approx(0.2, abs=0.06)


FAMILY = with_burn("""
    import os, subprocess, sys, liveflame

    def in_parent():
        burn(0.1)

    server = liveflame.serve(port=0, hz=200)
    in_parent()
    reader, writer = os.pipe()
    # One write each: an unbuffered print() makes two, and the workers' lines would mix.
    announce = r"os.write(1, b'%d\\n' % os.getpid())"
    wait = f"import os, liveflame; liveflame.status(); {announce}; os.read(0, 1)"
    for _ in range(2):
        subprocess.Popen([sys.executable, "-c", wait], stdin=reader, pass_fds=[writer])
    if input() == "close":
        server.close()
        print("closed")
        input()
""")


def start_family(spawn):
    page = spawn.plain(FAMILY)
    return page, {int(page.readline()), int(page.readline())}


def test_an_owner_that_exits_leaves_its_history_and_one_that_is_killed_its_port(spawn):
    page, workers = start_family(spawn)
    page.send()
    successor = wait_until(lambda: {owner_of(page)} & workers).pop()
    wait_until(lambda: living(page) == workers)
    assert seconds_in(page, "in_parent", pid=page.pid) == pytest.approx(0.1, abs=0.06)
    assert not processes(page)[page.pid]["alive"]
    assert (page.status()["sampling"], page.status()["hz"]) == (True, 200)
    assert {(row["pid"], row["name"]) for row in page.threads()} == {
        (pid, "MainThread") for pid in workers
    }

    page.post("api/v1/stop").ok()
    kill(successor)
    wait_until(lambda: {owner_of(page)} == workers - {successor})
    assert not page.status()["sampling"]


@pytest.mark.slow
def test_a_successor_that_finds_the_port_taken_says_so_and_gets_it_later(spawn):
    page, workers = start_family(spawn)
    port = page.port
    for pid in workers:
        freeze(pid)
    kill(page.pid)
    with wait_until(lambda: listener_on(port)):
        for pid in workers:
            os.kill(pid, signal.SIGCONT)
        wait_until(lambda: "keeps trying: Address already in use\n" in page.stderr)
    wait_until(lambda: owner_of(page) in workers)
    assert page.stderr.count("keeps trying") == 1


def listener_on(port):
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError:
        return None


def test_closing_the_server_dismisses_the_workers(spawn):
    page, workers = start_family(spawn)
    port = page.port
    page.send("close")
    page.expect("closed")

    def has_a_socket(pid):
        links = [f"/proc/{pid}/fd/{name}" for name in os.listdir(f"/proc/{pid}/fd")]
        return any(os.path.realpath(link).count("socket:") for link in links)

    def is_sampled(pid):
        with open(f"/proc/{pid}/timers") as timers:
            return bool(timers.read())

    wait_until(lambda: not any(has_a_socket(pid) or is_sampled(pid) for pid in workers))
    socket.create_server(("127.0.0.1", port)).close()
