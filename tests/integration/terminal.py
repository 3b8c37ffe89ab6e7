"""What the tests of the terminal's commands and of the record folder share."""

import json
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
    try:
        return json.loads(recordings(folder)[-1].read_bytes())
    except (IndexError, FileNotFoundError):  # none yet, or just replaced
        return None
