"""Real pre-forking servers, each with all its workers on one page."""

import os
import signal
import subprocess
import sys

import pytest

from families import living, pids_in, processes
from harness import FINDING, wait_until
from launching import start_server
from profiles import BURN

pytestmark = [pytest.mark.slow, pytest.mark.once]

APP = (
    BURN
    + """
def work():
    burn(0.005)

def wsgi(environ, respond):
    work()
    respond("200 OK", [])
    return [b"done"]

async def asgi(scope, receive, send):
    work()
    await send({"type": "http.response.start", "status": 200, "headers": []})
    await send({"type": "http.response.body", "body": b"done"})
"""
)


def launch(spawn, *words):
    page, service = start_server(spawn, APP, *words)
    assert service.get("/").ok().body == b"done"
    return page, service


def gunicorn(spawn, *options):
    return launch(spawn, "gunicorn", "--bind=fd://{fd}", *options, "app:wsgi")


def load(service, seconds=1):
    command = ["wrk", "-t1", "-c8", f"-d{seconds}s", "-H", "Connection: close", service.url]
    subprocess.run(command, check=True, capture_output=True)


def wait_for_work(page, service, count, without=frozenset()):
    def workers():
        load(service)
        found = pids_in(page, "work") - without
        return len(found) >= count and found

    return wait_until(workers)


def charged_to_family(pid):
    """With the children that it has reaped, and those that live."""

    def fields(each):
        with open(f"/proc/{each}/stat") as stat:
            return stat.read().rpartition(")")[2].split()

    with open(f"/proc/{pid}/task/{pid}/children") as children:
        ticks = sum(int(n) for child in children.read().split() for n in fields(child)[11:13])
    return (ticks + sum(map(int, fields(pid)[11:15]))) / os.sysconf("SC_CLK_TCK")


def test_gunicorn_with_recycled_workers_adds_up_to_what_the_kernel_charged(spawn):
    page, service = gunicorn(spawn, "--workers=4", "--max-requests=50")
    wait_until(lambda: len(living(page)) == 5)
    page.post("api/v1/reset").ok()
    before = charged_to_family(page.pid)
    wait_for_work(page, service, 12)

    def settled():
        """The kernel's total stands still while nobody is recycled."""
        charged = charged_to_family(page.pid)
        total = sum(page.folded().values()) / 1e6
        is_still = len(living(page)) == 5 and charged_to_family(page.pid) - charged < 0.02
        return is_still and (charged - before, total)

    charged, total = wait_until(settled)
    print(f"the profile has {total:.2f} s of the {charged:.2f} s that were charged")
    assert total == pytest.approx(charged, rel=0.1)
    assert {row["parent"] for row in processes(page).values() if not row["owner"]} == {page.pid}
    page.signal(signal.SIGTERM)
    assert page.wait() == 0
    assert FINDING.sub("", page.stderr).count("liveflame:") == 1


@pytest.mark.parametrize(
    "options",
    [["--threads=2", "--preload"], ["--worker-class=gevent"]],
    ids=["gthread, preloaded", "gevent"],
)
def test_gunicorn_reloads(spawn, options):
    page, service = gunicorn(spawn, "--workers=2", *options)
    old = wait_for_work(page, service, 2)
    page.signal(signal.SIGHUP)
    new = wait_for_work(page, service, 2, without=old)
    wait_until(lambda: living(page) == {page.pid, *new})
    assert pids_in(page, "work") == old | new


@pytest.mark.skipif(os.geteuid(), reason="only root can become another user")
def test_gunicorn_whose_workers_drop_their_privileges(spawn):
    page, service = gunicorn(
        spawn, "--workers=2", "--preload", "--user=nobody", "--worker-tmp-dir=/tmp"
    )
    for pid in wait_for_work(page, service, 2):
        with open(f"/proc/{pid}/status") as status:
            assert "\nUid:\t0\t" not in status.read()


def test_uvicorn_spawns_its_workers(spawn):
    page, service = launch(
        spawn, "uvicorn", "--fd={fd}", "--workers=2", "--lifespan=off", "app:asgi"
    )
    workers = wait_for_work(page, service, 2)
    assert {row["pid"] for row in page.get("api/v1/tasks").ok().json()["tasks"]} == workers


CELERY = (
    BURN
    + """
import celery

app = celery.Celery(broker="filesystem://")
app.conf.broker_transport_options = {
    "data_folder_in": "queue", "data_folder_out": "queue", "polling_interval": 0.05
}

@app.task(name="work")
def work():
    burn(0.3)
"""
)


def test_celery_forks_its_pool(spawn, tmp_path):
    (tmp_path / "jobs.py").write_text(CELERY)
    (tmp_path / "queue").mkdir()
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    page = spawn.cli("run", "--port=0", "-m", "celery", "-A", "jobs", "worker", "-c2", *quiet)
    send = "import jobs; [jobs.work.delay() for _ in range(8)]"
    assert spawn.command(sys.executable, "-c", send).wait() == 0
    wait_until(lambda: len(pids_in(page, "work") - {page.pid}) == 2, timeout=60, interval=0.2)
