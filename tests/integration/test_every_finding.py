"""Each kind of finding is planted, and reads the same wherever it is shown."""

import json
import re

import pytest

from extension import build_library
from harness import WORKLOADS, wait_until
from terminal import flat, output

pytestmark = [pytest.mark.once, pytest.mark.slow]

# What each one's sentence must name.
CAUSES = {
    "loop_blocked": "block (every_finding.py:",
    "gil_held": "keep_gil (every_finding.py:",
    "deadlock": "deadlock (every_finding.py:",
    "stuck": "regular expression",
    "cpu_starved": "wait for a CPU",
    "slow_operation": '"hangs"',
    "turned_slow": '"checkout"',
    "task_leak": "forgotten (every_finding.py:",
    "silent_worker": "sent no samples",
    "gil_contention": "keep_gil (every_finding.py:",
    "heavy_gc": "garbage collector",
    "lock_contention": "fetch_config (every_finding.py:",
    "repeated_query": "50 times a call",
    "memory_growth": "remember (every_finding.py:",
    "worker_died": "was killed",
    "throttled": "CPU quota",
}


@pytest.fixture(scope="module")
def planted(module_spawn):
    """The pid that has each kind, and the service's findings wherever they are shown."""
    spawn = module_spawn
    (spawn.directory / "cpu.stat").write_text("nr_periods 1\nthrottled_usec 0\n")
    quota = build_library(spawn.directory, (WORKLOADS / "quota.c").read_text())
    service = spawn.profiled(
        WORKLOADS / "every_finding.py", options=["--slow-after=1s"], env={"LD_PRELOAD": quota}
    )
    pids = service.read_json()

    def missing():
        made = {(f["kind"], f["pid"]) for f in service.get("api/v1/findings").json()["findings"]}
        return [k for k in pids if (k, pids[k]) not in made or f": {k} in" not in service.stderr]

    try:
        wait_until(lambda: not missing(), timeout=100, interval=0.5)
    except AssertionError:
        pytest.fail(f"not found: {missing()}")
    output(spawn, "stop", service.pid)
    output(spawn, "report", service.pid, "--output", "saved.json")
    shown = {
        "api": service.get("api/v1/findings").json()["findings"],
        "file": json.loads((spawn.directory / "saved.json").read_bytes())["findings"],
        "dumps": [flat(output(spawn, "dump", "--all", t)) for t in (service.pid, "saved.json")],
        "metrics": service.get("metrics").ok().body.decode(),
        "stderr": service.stderr,
    }
    service.close()
    return pids, shown


@pytest.mark.parametrize("kind", CAUSES)
def test_one_verdict_everywhere(planted, kind):
    pids, shown = planted
    of_kind = [each for each in shown["api"] if each["kind"] == kind]
    finding = next(each for each in of_kind if each["pid"] == pids[kind])
    assert CAUSES[kind] in finding["summary"]
    assert finding in shown["file"]
    assert all(finding["summary"] in dump for dump in shown["dumps"])
    assert re.search(rf"^liveflame: {kind} in pid \d+: ", shown["stderr"], re.M)
    assert f'liveflame_findings_total{{kind="{kind}"}} {len(of_kind)}\n' in shown["metrics"]
