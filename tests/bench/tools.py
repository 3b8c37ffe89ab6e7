"""The profilers: how each is started on a workload, and how its stacks are read back.

A mode is `cpu`, `wall`, `tasks`, or `cheapest`: whatever gives a CPU profile for the least cost.
"""

from __future__ import annotations

import signal
from pathlib import Path
from typing import Callable

import kernel
import mojo
import pprof
from inside import HZ
from judges import Seen
from rig import COMMON, NEWEST, Rig
from sink import Sink

from harness import Child, function_of, wait_until


class Tool:
    """On its own, the baseline: no profiler at all."""

    inside = ""  # its name for inside.py
    profiles = False
    settles = False  # has one-off work to do after its start

    def __init__(self, name: str, python: str = COMMON, cannot: tuple[str, ...] = ()) -> None:
        self.name = name
        self.python = python
        self.cannot = cannot

    def command(self, rig: Rig, pid: int, mode: str, output: Path) -> list[object]:
        """The process that watches `pid` from outside, if there is one."""
        return []

    def read_output(self, output: Path) -> Seen:
        return Seen()

    def read_live(self, host: Child, mode: str) -> Seen:
        return Seen()

    def read_sink(self, sink: Sink, mode: str) -> Seen:
        return Seen()


class Liveflame(Tool):
    inside, profiles, settles = "liveflame", True, True

    def read_live(self, host: Child, mode: str) -> Seen:
        """It keeps times and not counts, so a count here is a time by the rate."""
        seen = Seen()
        for stack, weight in host.folded(mode=mode.replace("cheapest", "cpu")).items():
            seen.add(map(function_of, stack), weight, weight / 1e6 * HZ)
        return seen


class Uploader(Tool):
    profiles = True

    def __init__(self, name: str, cannot: tuple[str, ...] = ()) -> None:
        super().__init__(name, COMMON, cannot)
        self.inside = name

    def read_sink(self, sink: Sink, mode: str) -> Seen:
        seen = Seen()
        for profile in sink.profiles():
            if self.name != "ddtrace":
                seen.merge(pprof.read(profile, "cpu"))
            elif mode in ("wall", "tasks"):
                seen.merge(pprof.read(profile, "wall-time", "wall-samples"))
            else:
                seen.merge(pprof.read(profile, "cpu-time", "cpu-samples"))
        return seen


class PySpy(Tool):
    profiles = True

    def command(self, rig: Rig, pid: int, mode: str, output: Path) -> list[object]:
        flags = {"cheapest": ["--gil"], "cpu": [], "wall": ["--idle"]}[mode]
        flags += ["--nonblocking"] if self.name.endswith("nonblocking") else []
        record = [rig.program("py-spy"), "record", "--format", "raw", "--nolineno", *flags]
        return [*record, "--rate", HZ, "--pid", pid, "--output", output]

    def read_output(self, output: Path) -> Seen:
        return _counted(output.read_text(errors="replace"), function_of)


class Austin(Tool):
    profiles = True

    def command(self, rig: Rig, pid: int, mode: str, output: Path) -> list[object]:
        flags = ["--cpu"] if mode == "cpu" else []  # which costs more than wall time
        return [*rig.austin(), *flags, "--interval", 10**6 // HZ, "--pid", pid, "--output", output]

    def read_output(self, output: Path) -> Seen:
        return mojo.read(output.read_bytes())


class Sampling(Tool):
    profiles = True

    def command(self, rig: Rig, pid: int, mode: str, output: Path) -> list[object]:
        pauses = self.name.endswith("blocking")
        if mode == "cheapest" or (mode == "cpu" and pauses):  # a paused thread is on no CPU
            mode = "gil"
        flags = ["--all-threads", "--mode", mode]
        flags = ["--async-aware", "--async-mode", "all"] if mode == "tasks" else flags
        flags += ["--blocking"] if pauses else []
        attach = [rig.program("python", NEWEST), "-m", "profiling.sampling", "attach", *flags]
        return [*attach, "--sampling-rate", HZ, "--collapsed", "--output", output, pid]

    def read_output(self, output: Path) -> Seen:
        return _counted(output.read_text(errors="replace"), _between_colons)


def _between_colons(frame: str) -> str:
    """`work` for `app.py:work:9`."""
    return frame.rsplit(":", 2)[1] if frame.count(":") >= 2 else frame


def _counted(folded: str, name_of: Callable[[str], str]) -> Seen:
    """A peer that reads a running process can print junk as a name, line breaks and all."""
    seen = Seen()
    for line in folded.split("\n"):
        stack, _, count = line.rpartition(" ")
        if count.isascii() and count.isdigit():
            seen.add(map(name_of, stack.split(";")), int(count), int(count))
    return seen


def await_sampling(watcher: Child) -> None:
    """A watcher is past its own start once it sleeps between samples, or plainly never will."""

    def has_begun() -> bool:
        assert watcher.process.poll() is None, f"it ended early: {watcher.stderr.strip()}"
        sleeps = kernel.switches(watcher.pid, kernel.threads(watcher.pid), "voluntary")
        is_going = sleeps >= 20 or kernel.process_cpu(watcher.pid) > 0.6
        return is_going and kernel.catches(watcher.pid, signal.SIGINT)

    wait_until(has_begun)


def end_watcher(watcher: Child, output: Path) -> None:
    watcher.signal(signal.SIGINT)
    watcher.wait()
    assert output.exists(), f"it wrote no profile: {watcher.stderr.strip() or watcher.stdout}"


TOOLS = (
    Tool("none"),
    Liveflame("liveflame"),
    PySpy("py-spy", cannot=("tasks",)),
    PySpy("py-spy-nonblocking", cannot=("tasks",)),
    Austin("austin", cannot=("tasks",)),
    Uploader("ddtrace"),
    Uploader("pyroscope", cannot=("tasks",)),
    Uploader("pyroscope-stack", cannot=("tasks", "wall")),
    Tool("none-3.15", NEWEST),
    Liveflame("liveflame-3.15", NEWEST),
    Sampling("sampling", NEWEST),
    Sampling("sampling-blocking", NEWEST),
)
PEERS = [tool for tool in TOOLS if tool.profiles and not isinstance(tool, Liveflame)]
