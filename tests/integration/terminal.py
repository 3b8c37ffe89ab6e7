"""What the tests of the terminal's commands and of the record folder share."""

import contextlib
import json
import math
import os
import pty
import re
import subprocess
import sys
import termios
import textwrap
from fcntl import ioctl
from struct import pack

from harness import ROOT, TIMEOUT

VERSION_1 = ROOT / "tests/unit/recorder/version_1.json"


def output(spawn, *words, **keywords):
    """Of a command that succeeds. Reading a record folder may leave notes on stderr."""
    child = spawn.cli(*words, **keywords)
    assert child.wait() == 0, child.stderr
    assert not re.sub(r"liveflame: (reading|another run) .*\n", "", child.stderr)
    return child.stdout


def refusal(spawn, *words, status=1, **keywords):
    """The one line of a command that fails."""
    child = spawn.cli(*words, **keywords)
    assert (child.wait(), child.stdout) == (status, ""), child.stderr
    assert re.fullmatch("liveflame: .*\n", child.stderr)
    return child.stderr


def on_terminal(columns, *words, **variables):
    """What a command writes to a terminal that is so wide."""
    ours, theirs = pty.openpty()
    ioctl(theirs, termios.TIOCSWINSZ, pack("HHHH", 24, columns, 0, 0))
    env = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "NO_COLOR")}
    command = [sys.executable, "-m", "liveflame", *map(str, words)]
    env.update({"TERM": "xterm", **variables})
    process = subprocess.Popen(command, stdout=theirs, stderr=theirs, env=env)
    os.close(theirs)
    written = b""
    with open(ours, "rb", buffering=0) as terminal:
        try:
            while piece := terminal.read(65536):
                written += piece
        except OSError:  # how a terminal ends
            pass
    process.wait(TIMEOUT)
    return written.decode().replace("\r\n", "\n")


def flat(text):
    """Whatever the line breaks."""
    return " ".join(text.split())


def section(text, heading):
    """The lines under the heading that begins so, or none."""
    found = re.search(rf"^{heading}.*\n((?: .*\n)*)", text, re.M)
    return found.group(1).splitlines() if found else []


def line_of(source, text):
    return next(n for n, line in enumerate(textwrap.dedent(source).split("\n"), 1) if text in line)


def recordings(folder):
    """Oldest first."""
    return sorted(folder.glob("liveflame-*.json"))


def newest(folder):
    """The newest recording's content, or None."""
    while files := recordings(folder):
        with contextlib.suppress(FileNotFoundError):  # it has just been replaced
            return json.loads(files[-1].read_bytes())
    return None


def made_up(samples, calls=None, module="shop", noise=None, **fields):
    """A saved profile. `samples` counts by `[OPERATION:]outer;inner`. Capitals are a library's."""
    frames, stacks, labels, rows = {}, [], [{"operation": name} for name in calls or ()], []
    for text, count in samples.items():
        operation, _, names = text.rpartition(":")
        parent = -1
        for name in names.split(";"):
            stacks.append([parent, frames.setdefault(name, len(frames))])
            parent = len(stacks) - 1
        drawn = max(round(noise.gauss(count, math.sqrt(count))), 0) if noise else count
        index = labels.index({"operation": operation}) if operation else -1
        rows.append({"stack": parent, "thread": 0, "labels": index, "wall": 0})
        rows[-1]["cpu"] = round(drawn * 10_000)
    own = {"file": f"/{module.replace('.', '/')}.py", "module": module, "own": True}
    library = {"file": "/lib.py", "module": "lib", "own": False}
    lines = {"line": 1, "first_line": 1}
    latencies = {"p50": 0.1, "p99": 0.1, "cpu": 0, "slowest": []}
    return {
        "format": "liveflame.profile",
        "version": 1,
        "pid": 1,
        "python": "3",
        "command": "shop",
        "lines": False,
        "nest": False,
        "from": 0,
        "to": 0,
        "resolution": 1,
        "hz": 100,
        "modes": ["cpu", "wall"],
        "threads": [{"pid": 1, "id": 1, "name": "main"}],
        "frames": [{"function": f, **lines, **(library if f.isupper() else own)} for f in frames],
        "stacks": stacks,
        "labels": labels,
        "samples": rows,
        "operations": [{"name": k, "count": n, **latencies} for k, n in (calls or {}).items()],
        **fields,
    }
