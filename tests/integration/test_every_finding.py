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

# Stands in for a container with a quota: the group's statistics are a file that the program writes.
QUOTA = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
#include <sys/syscall.h>

static long (*real)(long, ...);

__attribute__((constructor)) static void find_real(void) {
    real = dlsym(RTLD_NEXT, "syscall");
}

long syscall(long number, long a, char *b, long c, long d, long e, long f) {
    b = number == SYS_openat && strstr(b, "/cpu.stat") ? "cpu.stat" : b;
    return real(number, a, b, c, d, e, f);
}
"""
THROTTLED = """
import os, time
print("throttled", os.getpid())
while True:
    with open("next", "w") as file:
        file.write(f"nr_periods 1\\nthrottled_usec {int(time.monotonic() * 500_000)}\\n")
    os.replace("next", "cpu.stat")
    time.sleep(0.1)
"""


@pytest.fixture(scope="module")
def planted(module_spawn):
    """By kind: the service, the pid that has it, and that service's dump, metrics and file."""
    spawn = module_spawn
    (spawn.directory / "cpu.stat").write_text("nr_periods 1\nthrottled_usec 0\n")
    services = {
        spawn.profiled(WORKLOADS / "every_finding.py", options=["--slow-after=1s"]): 15,
        spawn.profiled(THROTTLED, env={"LD_PRELOAD": build_library(spawn.directory, QUOTA)}): 1,
    }
    found = {}
    for service, count in services.items():
        pids = {kind: int(pid) for kind, pid in (service.readline().split() for _ in range(count))}

        def missing(service=service, pids=pids):
            made = {
                (f["kind"], f["pid"]) for f in service.get("api/v1/findings").json()["findings"]
            }
            return [
                k for k in pids if (k, pids[k]) not in made or f": {k} in" not in service.stderr
            ]

        try:
            wait_until(lambda missing=missing: not missing(), timeout=100, interval=0.5)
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
        found.update({kind: (pid, shown) for kind, pid in pids.items()})
        service.close()
    return found


@pytest.mark.parametrize("kind", CAUSES)
def test_one_verdict_everywhere(planted, kind):
    pid, shown = planted[kind]
    of_kind = [each for each in shown["api"] if each["kind"] == kind]
    finding = next(each for each in of_kind if each["pid"] == pid)
    assert CAUSES[kind] in finding["summary"]
    assert finding in shown["file"]
    assert all(finding["summary"] in dump for dump in shown["dumps"])
    assert re.search(rf"^liveflame: {kind} in pid \d+: ", shown["stderr"], re.M)
    assert f'liveflame_findings_total{{kind="{kind}"}} {len(of_kind)}\n' in shown["metrics"]
