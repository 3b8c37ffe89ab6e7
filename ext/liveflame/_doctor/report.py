"""Turns what the probe found into rows, each with its cure, and a verdict."""

from __future__ import annotations

import json
import os
import platform
import signal
import subprocess
import sys
import textwrap
from typing import Any, Iterator, NamedTuple

from liveflame._attach import Refusal
from liveflame._attach.client import attach
from liveflame._attach.debugger import find_gdb
from liveflame._attach.target import yama_obstacle
from liveflame._launch import PACKAGE
from liveflame._options import Settings

_OK, _NOTE, _FAIL = "ok", "note", "FAIL"
_TIMEOUT = 60
_REINSTALL = (
    "Install the libraries libmicrohttpd, libwebsockets and cJSON, and build liveflame again with "
    "this interpreter's pip."
)
_REPORT_IT = "Try LIVEFLAME_CAPTURE=read, and please report this with the whole of this output."


class _Row(NamedTuple):
    level: str
    topic: str
    finding: str
    cure: str = ""


def doctor() -> int:
    levels = set()
    for row in _rows():
        levels.add(row.level)
        print(f"{row.level:<6}{row.topic:<15}{row.finding}", flush=True)
        for line in textwrap.wrap(row.cure, 79, break_on_hyphens=False):
            print(" " * 21 + line)
    if _FAIL in levels:
        print("\nliveflame will not work here.")
        return 1
    print(f"\nliveflame will work here{', with the limits noted' if _NOTE in levels else ''}.")
    return 0


def _rows() -> Iterator[_Row]:
    kind = ", free-threaded" if "t" in sys.abiflags else ""
    python = f"{platform.python_implementation()} {platform.python_version()}{kind}"
    yield _Row(_OK, "interpreter", f"{python}, {sys.executable}")
    yield _Row(_OK, "kernel", f"Linux {os.uname().release}, {os.uname().machine}")
    try:
        Settings({}, as_flags=False)
    except ValueError as error:
        yield _Row(_FAIL, "variables", str(error), "Correct or unset it, and ask again.")
        return
    found, ending = _probe()
    for topic, describe, cure in (
        ("extension", _extension, _REINSTALL),
        ("listening", _listening, "Correct the variable, if one is named. Otherwise bring up the "
         "loopback interface; a sandbox must allow sockets and /proc."),
        ("sampling", _sampling, _REPORT_IT),
    ):  # fmt: skip
        facts = found.get(topic, {"error": ending})
        if "error" not in facts:
            yield from describe(facts)
            continue
        yield _Row(_FAIL, topic, facts["error"], cure)
        if topic == "extension" or topic not in found:
            return
    if "error" not in found["listening"]:
        yield _perf(found.get("perf", {"error": ending}))
        yield _attaching()


def _python(source: str) -> dict[str, Any]:
    """Popen's arguments for a Python that imports this very liveflame, and is not yet profiled."""
    # Nor has it any business with the service's socket, files, receiver or family.
    options = ("OUTPUT", "SUMMARY", "RECORD_DIR", "OTLP_ENDPOINT", "UNIX_SOCKET", "PAUSED", "HZ")
    own = ("LIVEFLAME", *(f"LIVEFLAME_{name}" for name in options))
    environment = {
        name: text
        for name, text in os.environ.items()
        if name not in own and not name.startswith("_LIVEFLAME")
    }
    find = f"import sys; sys.path[:1] = [{os.path.dirname(PACKAGE)!r}]\n"
    return {"args": [sys.executable, "-c", find + source], "env": environment}


def _probe() -> tuple[dict[str, dict[str, Any]], str]:
    """The findings by topic, and how the probe ended."""
    arguments = _python("from liveflame._doctor.probe import main; main()")
    try:
        done = subprocess.run(**arguments, capture_output=True, timeout=_TIMEOUT, check=False)
        output, status = done.stdout, done.returncode
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        how = signal.strsignal(-status) if status < 0 else f"status {status}, {last_words}"
        ending = f"the test process died: {how}"
    except subprocess.TimeoutExpired as late:
        output, ending = late.stdout or b"", "the test process hung"
    return dict(json.loads(line) for line in output.splitlines() if line[:2] == b'["'), ending


def _extension(facts: dict[str, Any]) -> Iterator[_Row]:
    yield _Row(_OK, "extension", facts["path"])


def _listening(facts: dict[str, Any]) -> Iterator[_Row]:
    yield _Row(_OK, "listening", f"served a request and a stream on {facts['host']}")


def _sampling(facts: dict[str, Any]) -> Iterator[_Row]:
    for kind, time in (("running", "CPU"), ("parked", "waiting")):
        if facts[kind]:
            yield _Row(_OK, f"{kind} code", f"sampled, {facts[kind] // 1000} ms of {time}")
        else:
            yield _Row(_FAIL, f"{kind} code", "no sample named the test's function", _REPORT_IT)

    if facts["capture"] != "read" and facts["spares"]:
        yield _Row(_OK, "timers", f"each thread's own CPU timer, at up to {facts['tick']} Hz")
    elif facts["capture"] != "read":
        cure = "Unset LIVEFLAME_CAPTURE, or use a newer kernel."
        yield _Row(_NOTE, "timers", "in use, but on this kernel they can interrupt a wait", cure)
    else:
        cure = facts["capture_note"] or "LIVEFLAME_CAPTURE asks for that. Unset it to use timers."
        yield _Row(_NOTE, "timers", "not in use; the fallback is capture=read", cure)

    if facts["reads"] == "pipe":
        cure = "Allow process_vm_readv in the seccomp profile."
        yield _Row(_NOTE, "memory reads", "through a pipe, which is a slower fallback", cure)
    else:
        yield _Row(_OK, "memory reads", facts["reads"])

    if facts["state"] in ("waiting", None):
        cure = "It takes /proc/self/task/*/syscall, which a change of user or a sandbox hides."
        yield _Row(_NOTE, "thread states", "the kernel does not say why a thread waits", cure)
    else:
        yield _Row(_OK, "thread states", "the kernel says why a thread waits")

    problem = facts["layout_note"] or facts["tasks_note"]
    if problem or facts["tasks"] != 1:
        yield _Row(_NOTE, "layouts", "some features are off on this Python", problem or _REPORT_IT)
    else:
        yield _Row(_OK, "layouts", "this release's internal layouts passed every check")

    if facts["unwound"]:
        yield _Row(_OK, "native frames", f"{facts['unwound']} found in a parked thread")
    else:
        cure = facts["native_note"] or "A parked thread has them only where its state is known."
        yield _Row(_NOTE, "native frames", "none found in a parked thread", cure)


def _perf(facts: dict[str, Any]) -> _Row:
    """Only `capture=perf` needs this, and falls back without it: so it is never a failure."""
    if facts.get("capture") == "perf":
        return _Row(_OK, "perf events", "allowed, for capture=perf")
    cure = facts.get("error") or facts["capture_note"]
    return _Row(_NOTE, "perf events", "not available; only capture=perf needs them", cure)


def _attaching() -> _Row:
    """Only `attach` needs this, so it is never a failure."""
    obstacle = yama_obstacle()
    if obstacle:
        return _Row(_NOTE, "attach", "not allowed", obstacle)
    pipe = subprocess.PIPE
    arguments = _python(
        "import select\nprint(flush=True)\nwhile not select.select([0], [], [], 0.05)[0]: pass"
    )
    for name in ("HOST", "TOKEN", "TOKEN_FILE", "TLS_CERT", "TLS_KEY"):
        arguments["env"].pop(f"LIVEFLAME_{name}", None)
    with subprocess.Popen(**arguments, stdin=pipe, stdout=pipe, stderr=pipe) as target:
        assert target.stdout
        target.stdout.readline()
        try:
            attach(target.pid, {"port": "0", "paused": "true"}, timeout=10)
        except (Refusal, OSError) as error:
            return _Row(_NOTE, "attach", "could not attach to a test process", str(error))
    if not find_gdb():
        cure = "Install gdb, for one whose main thread is idle or that runs another version."
        return _Row(_NOTE, "attach", "attached to a busy test process, but there is no gdb", cure)
    return _Row(_OK, "attach", "attached to a test process")
