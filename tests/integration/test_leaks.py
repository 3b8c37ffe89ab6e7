"""A leak is named while it grows, and after it has got a worker killed."""

import sys

import pytest

from families import kill
from harness import WORKLOADS, function_of, wait_until, weight_under
from heaps import MIB, held_by, is_near
from servers import redis_socket

pytestmark = [pytest.mark.once, pytest.mark.slow]

JOBS = """
import celery, os

app = celery.Celery("jobs", broker="redis+socket://{path}")
seen = []

def remember_rows():
    seen.extend(b"x" * 1000 + bytes(n % 8) for n in range(80_000))

@app.task(name="import_rows")
def import_rows():
    remember_rows()
    with open("leaked", "w") as file:
        file.write(f"{{os.getpid()}}\\n")
    import time; time.sleep(600)
"""


def findings_of(api, kind):
    return [f for f in api.get("api/v1/findings").ok().json()["findings"] if f["kind"] == kind]


@pytest.fixture(scope="module", autouse=True)
def leaking(module_spawn):
    """A trend takes its time, so this starts first and is questioned last."""
    return module_spawn.profiled(WORKLOADS / "leaks.py")


def test_a_killed_celery_child_leaves_its_job_and_the_line_that_held_its_memory(spawn, tmp_path):
    with redis_socket(spawn) as path:
        (tmp_path / "jobs.py").write_text(JOBS.format(path=path))
        quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
        page = spawn.cli("run", "--port=0", "-m", "celery", "-A", "jobs", "worker", "-c1", *quiet)
        send = "import jobs; jobs.import_rows.delay()"
        assert spawn.command(sys.executable, "-c", send).wait() == 0
        note = tmp_path / "leaked"
        child = int(wait_until(lambda: note.exists() and note.read_text(), timeout=60))
        job = {"pid": child, "label": "operation:import_rows"}
        wait_until(lambda: is_near(held_by(page, "remember_rows", **job), 80_000 * 1045))
        kill(child)
        (death,) = wait_until(lambda: findings_of(page, "worker_died"))
        assert death["pid"] == child
        assert "SIGKILL" in death["summary"]
        assert "import_rows" in death["summary"]
        assert "remember_rows" in spawn.cli("dump", page.url).finish()
        assert held_by(page, "remember_rows") == 0


def test_two_leaks_are_named_beside_churn_and_a_table(spawn, leaking):
    def growing():
        return " ".join(each["summary"] for each in findings_of(leaking, "memory_growth"))

    wait_until(lambda: "remember" in growing() and "embed" in growing(), 90, interval=0.5)
    assert "load_table" not in growing()
    assert "digest" not in growing()

    held, churn = leaking.folded(mode="heap"), leaking.folded(mode="alloc")
    assert is_near(weight_under(held, "load_table"), 50_000 * 1045)
    assert weight_under(held, "digest") < 8 * MIB
    assert weight_under(churn, "digest") > sum(churn.values()) / 2
    recent = {function_of(f) for stack in leaking.folded(mode="heap", last=5) for f in stack}
    assert {"remember", "embed"} <= recent
    assert "load_table" not in recent
    for command in ("report", "dump"):
        text = spawn.cli(command, leaking.url).finish()
        assert all(word in text for word in ("memory_growth", "remember", "embed")), text
