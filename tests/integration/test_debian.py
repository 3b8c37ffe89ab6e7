"""Debian's own Python, which is stripped, and uwsgi, which embeds it."""

import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from extension import cached_build
from families import pids_in
from harness import FINDING, ROOT, Api, wait_until, weight_under
from launching import DEBIAN, assert_profiles, assert_unharmed, attach, start_service

pytestmark = [pytest.mark.slow, pytest.mark.once, pytest.mark.timeout(900)]

APP = """
def work():
    for _ in range(300_000):
        pass

def application(environ, respond):
    work()
    respond("200 OK", [])
    return [b"done"]
"""


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """With liveflame built for Debian's Python."""
    directory = tmp_path_factory.mktemp("debian")
    subprocess.run([DEBIAN, "-m", "venv", directory], check=True)
    with cached_build() as options:
        subprocess.run([directory / "bin/pip", "install", "--quiet", *options, ROOT], check=True)
    return directory


def start_uwsgi(spawn, before, *options):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        child = spawn.command(
            *before,
            *("uwsgi", "--plugin", "python3", "--die-on-term", "--wsgi-file", spawn.script(APP)),
            *("--http-socket", f"fd://{listener.fileno()}", *options),
            pass_fds=[listener.fileno()],
            env={"PATH": os.defpath},  # it finds its library by the first python3 there
        )
        service = Api(f"http://127.0.0.1:{listener.getsockname()[1]}/")
    assert service.get("/").ok().body == b"done"
    return child, service


def assert_shows_work(dashboard, child, service):
    assert dashboard.status()["pid"] == child.pid
    wait_until(lambda: service.get("/").ok() and weight_under(dashboard.folded(), "work"))
    child.signal(signal.SIGTERM)
    assert child.wait() == 30  # its own status for that, when it has no master


@pytest.mark.parametrize("options", [[], ["--threads", "2"]], ids=["plain", "threads"])
def test_run_profiles_uwsgi(spawn, venv, options):
    child, service = start_uwsgi(spawn, [venv / "bin/liveflame", "run", "--port=0", "--"], *options)
    assert_shows_work(child, child, service)
    assert FINDING.sub("", child.stderr).count("liveflame:") == 1


def test_a_second_application_is_profiled_on_each_of_uwsgis_threads(spawn, venv):
    second = spawn.script("""
        import time

        def second_work():
            end = time.thread_time() + 0.02
            while time.thread_time() < end:
                sum(range(1000))

        def second_wait():
            time.sleep(0.05)

        def application(environ, respond):
            second_work()
            second_wait()
            respond("200 OK", [])
            return [b"done"]
    """)
    run = [venv / "bin/liveflame", "run", "--port=0", "--"]
    options = ("--threads", "4", "--mount", f"/second={second}", "--manage-script-name")
    child, service = start_uwsgi(spawn, run, *options)
    child.post("api/v1/reset").ok()
    requests = 100
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: service.get("second").ok(), range(requests)))
    cpu, wall = (
        weight_under(child.folded(mode=mode), f"second_{name}") / 1e6
        for mode, name in (("cpu", "work"), ("wall", "wait"))
    )
    assert cpu == pytest.approx(requests * 0.02, rel=0.2)
    assert wall > requests * 0.05 * 0.8  # it also waits there for the GIL


@pytest.mark.parametrize("options", [[], ["--lazy-apps"]], ids=["forked", "lazy"])
def test_uwsgis_workers_share_one_page(spawn, venv, options):
    run = [venv / "bin/liveflame", "run", "--port=0", "--"]
    child, service = start_uwsgi(spawn, run, "--master", "--processes", "2", *options)

    def workers():
        subprocess.run(["wrk", "-t1", "-c4", "-d1s", service.url], check=True, capture_output=True)
        return pids_in(child, "work")

    wait_until(lambda: len(workers() - {child.pid}) == 2)
    assert FINDING.sub("", child.stderr).count("liveflame:") == 1
    child.signal(signal.SIGTERM)
    assert child.wait() == 0


@pytest.mark.skipif(os.geteuid(), reason="uwsgi does not ask Yama to let itself be traced")
def test_attach_reaches_uwsgi(spawn, venv):
    child, service = start_uwsgi(spawn, [], "--enable-threads")
    assert_shows_work(attach(spawn, child, liveflame=venv / "bin/liveflame"), child, service)


@pytest.mark.parametrize("way", ["epoll", "sleep", "loop"])
def test_attach_reaches_the_stripped_interpreter(spawn, venv, way):
    service = start_service(spawn, DEBIAN, way)
    dashboard = attach(spawn, service, liveflame=venv / "bin/liveflame")
    assert_profiles(dashboard, service.pid, f"wait_in_{way}")
    assert_unharmed(service, profiled=True)


def test_each_version_attaches_to_the_other_with_the_targets_own_build(spawn, venv):
    ours, theirs = (start_service(spawn, each) for each in (sys.executable, venv / "bin/python"))
    assert_profiles(attach(spawn, theirs), theirs.pid, "wait_in_epoll")
    dashboard = attach(spawn, ours, liveflame=venv / "bin/liveflame")
    assert_profiles(dashboard, ours.pid, "wait_in_epoll")
