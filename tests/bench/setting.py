"""The hardware and the versions that a run was made with."""

from __future__ import annotations

import os
import platform
import re
import subprocess
import time
from pathlib import Path

from rig import COMMON, HERE, NEWEST, Rig

_PACKAGES = "py-spy austin-dist ddtrace pyroscope-io fastapi uvicorn flask gunicorn django".split()


def describe(rig: Rig, is_secluded: bool) -> dict[str, str]:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.+)", cpuinfo, re.MULTILINE)
    kind = "virtual cores" if "hypervisor" in cpuinfo else "cores"
    gibibytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    ask = "import sys, importlib.metadata as m; print(*map(m.version, sys.argv[1:]))"
    versions = _output(rig.program("python"), "-c", ask, *_PACKAGES).split()
    pythons = (_output(rig.program("python", each), "-V").split()[1] for each in (COMMON, NEWEST))
    processor = model[1] if model else "a processor"
    return {
        "Date": time.strftime("%Y-%m-%d"),
        "Machine": f"{len(os.sched_getaffinity(0))} {kind} of {processor}"
        f" ({platform.machine()}), {gibibytes:.0f} GiB, Linux {platform.release().split('-')[0]}",
        "liveflame": _output("git", "-C", HERE, "describe", "--always", "--dirty") or "unknown",
        "CPython": " and ".join(pythons) + ", from conda-forge",
        "Others": ", ".join(map(" ".join, zip(_PACKAGES, versions))),
        "Network": "a namespace with only loopback" if is_secluded else "the machine's own",
    }


def _output(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, capture_output=True, text=True, check=False).stdout.strip()
