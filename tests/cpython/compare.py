"""compare.py DIRECTORY [MODULE...]: CPython's own tests, with the profiler and without.

Each module runs in one process, which on one side is sampled at 1,000 Hz. Every test must have the
same outcome on both sides, even if that is a failure. The logs stay in DIRECTORY.
"""

import importlib.util
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

MODULES = """
    test_thread test_threading test_threading_local test_threadsignals test_signal
    test_fork1 test_wait3 test_wait4 test_os test_subprocess
    test_generators test_genexps test_yield_from test_coroutines test_asyncgen
    test_sys_setprofile test_asyncio
    test_tracemalloc test_gc test_weakref test_finalization test_mmap test_bytes test_memoryview
""".split()
TIMEOUT = 1200
# It lists every descriptor of a child, and a worker has ours.
EXCUSED = {"test.test_subprocess.POSIXProcessTestCase.test_pass_fds_redirected"}


def run(module, stem, launcher=()):
    """{test: (outcome, details)}. The process as a whole counts as one more test."""
    report = Path(f"{stem}.xml")
    report.unlink(missing_ok=True)
    command = [sys.executable, *launcher, "-m", "test", "-v", "--fail-env-changed"]
    command += ["--timeout", str(TIMEOUT), "--junit-xml", str(report), module]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("LIVEFLAME")}
    with open(f"{stem}.log", "wb") as log:
        status = subprocess.call(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=stem.parent,
            env=environment,
        )
    if not report.exists():
        sys.exit(f"{module} ended with status {status} and no report: see {stem}.log")
    results = {}
    for case in ElementTree.parse(report).iter("testcase"):
        marks = [mark for mark in case if mark.tag in ("failure", "error", "skipped")]
        name = case.get("name")
        while name in results:  # some run twice, as for a C and a Python implementation
            name += "'"
        results[name] = (marks[0].tag, marks[0].text or "") if marks else ("ok", "")
    if not results:
        sys.exit(f"{module} ran no test: see {stem}.log")
    # Failed tests speak for themselves. This is for a crash at exit, or a changed environment.
    failed = any(outcome in ("failure", "error") for outcome, _ in results.values())
    results[f"{module} (the process)"] = (f"status {0 if failed and status == 2 else status}", "")
    return results


def run_profiled(module, stem):
    profile = Path(f"{stem}.json")
    profile.unlink(missing_ok=True)
    options = ["--hz", "1000", "--port", "0", "--output", str(profile)]
    results = run(module, stem, ["-m", "liveflame", "run", *options])
    frames = json.loads(profile.read_text())["frames"] if profile.exists() else []
    if not any("libregrtest" in frame["file"] for frame in frames):
        sys.exit(f"the process that ran {module} was not sampled: see {stem}.log")
    return results


def compare(module, directory):
    """Prints the differences, and returns their number."""
    with ThreadPoolExecutor() as pool:
        sides = (
            pool.submit(run, module, directory / f"{module}-plain"),
            pool.submit(run_profiled, module, directory / f"{module}-profiled"),
        )
    plain, profiled = (side.result() for side in sides)
    absent = ("not run", "")
    names = sorted({*plain, *profiled} - EXCUSED)
    differing = [n for n in names if plain.get(n, absent)[0] != profiled.get(n, absent)[0]]
    failing = sum(outcome in ("failure", "error") for outcome, _ in plain.values())
    print(
        f"{module:22}{len(names) - 1:6} tests{failing:4} fail without us{len(differing):4} differ"
    )
    for name in differing:
        (without, why), (within, why_not) = plain.get(name, absent), profiled.get(name, absent)
        print(f"  {name}: {without} without the profiler, {within} with it")
        for line in (why + why_not).strip().splitlines()[-8:]:
            print(f"      {line}")
    sys.stdout.flush()
    return len(differing)


def main():
    if not (importlib.util.find_spec("test") and importlib.util.find_spec("test.test_threading")):
        sys.exit(
            "This Python lacks CPython's tests. Install them (libpython3.X-testsuite on Debian), "
            "or name one built from source: make test-cpython PYTHON=/path/to/python"
        )
    # A shell's background job ignores SIGINT, and so would the tests. A handler is not inherited.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    directory = Path(sys.argv[1]).resolve()
    directory.mkdir(parents=True, exist_ok=True)
    print(sys.version)
    differences = sum(compare(module, directory) for module in sys.argv[2:] or MODULES)
    sys.exit(f"{differences} differ: see the logs in {directory}" if differences else 0)


if __name__ == "__main__":
    main()
