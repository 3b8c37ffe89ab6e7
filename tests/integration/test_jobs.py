"""Celery's and RQ's jobs and pytest's tests, under their own workers, with no change to them."""

import sys

import pytest

from calls import labels_under, operations, wait_for_counts
from frameworks import report_of
from servers import redis_socket

pytestmark = [pytest.mark.once, pytest.mark.slow]

WORK = """
import time

def planted_fault():
    until = time.thread_time() + 0.1
    while time.thread_time() < until:
        sum(range(1000))

def failing():
    raise KeyError("by design")
"""
CELERY = """
import celery, liveflame

class ProfiledTask(celery.Task):
    def __call__(self, *args, **kwargs):
        with liveflame.operation(self.name):
            return super().__call__(*args, **kwargs)

app = celery.Celery("jobs", broker="redis+socket://{path}")
slow = app.task(name="slow")(planted_fault)
fails = app.task(name="fails")(failing)

@app.task(name="recipe", base=ProfiledTask)
def recipe(): pass
"""
TESTS = """
import os, pytest

@pytest.mark.parametrize("size", [1, 2])
def test_slow(size):
    planted_fault()

def test_fails():
    failing()
"""
WAIT_AT_THE_END = """
def pytest_unconfigure(config):
    if not hasattr(config, "workerinput"):
        input()
"""


@pytest.fixture(scope="module")
def redis_path(module_spawn):
    with redis_socket(module_spawn) as path:
        yield path


def check_report(spawn, worker, *names):
    labels = labels_under(worker, "planted_fault", "cpu")
    assert sorted(each["operation"] for each in labels) == list(names)
    report = report_of(spawn, worker)
    assert names[0] in report
    assert "planted_fault" in report


def test_celery_tasks_count_once_also_with_the_recipe_of_the_docs(spawn, redis_path):
    (spawn.directory / "jobs.py").write_text(WORK + CELERY.format(path=redis_path))
    options = "--concurrency=2", "--without-mingle", "--without-gossip", "--without-heartbeat"
    command = sys.executable, "-m", "celery", "--app=jobs", "worker", *options
    worker = spawn.cli("run", "--port=0", "--", *command)
    sending = "import jobs\nfor task in (jobs.slow, jobs.fails, jobs.recipe) * 2: task.delay()"
    spawn.plain(sending).finish()
    wait_for_counts(worker, {"slow": 2, "fails": 2, "recipe": 2})
    check_report(spawn, worker, "slow")


def test_rq_jobs_count_though_each_has_a_process_of_its_own(spawn, redis_path):
    (spawn.directory / "jobs.py").write_text(WORK)
    url = f"unix://{redis_path}"
    worker = spawn.cli("run", "--port=0", "--", sys.executable, "-m", "rq.cli", "worker", "-u", url)
    sending = f"""
        import jobs, redis, rq
        queue = rq.Queue(connection=redis.from_url({url!r}))
        for function in (jobs.planted_fault, jobs.failing) * 2:
            queue.enqueue(function)
    """
    spawn.plain(sending).finish()
    wait_for_counts(worker, {"jobs.planted_fault": 2, "jobs.failing": 2})
    check_report(spawn, worker, "jobs.planted_fault")


@pytest.mark.parametrize("options", [(), ("-p", "xdist.plugin", "-n2")], ids=["alone", "xdist"])
def test_each_test_is_an_operation_by_its_id(spawn, options):
    (spawn.directory / "test_shop.py").write_text(WORK + TESTS)
    (spawn.directory / "conftest.py").write_text(WAIT_AT_THE_END)
    command = sys.executable, "-m", "pytest", "-s", *options
    run = spawn.cli("run", "--port=0", "--", *command, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1})
    slow = "test_shop.py::test_slow[1]", "test_shop.py::test_slow[2]"
    wait_for_counts(run, dict.fromkeys((*slow, "test_shop.py::test_fails"), 1))
    assert operations(run)[slow[0]]["p50"] > 0.09
    check_report(spawn, run, *slow)
    run.send()
    assert run.wait() == 1
    assert "1 failed, 2 passed" in run.stdout
