"""Reads the JSON profile, for the tests of what the sampler sees."""

from __future__ import annotations

import json
import os
import textwrap
from typing import NamedTuple

MODES = (
    "cpu wall gil tasks nested_tasks awaits contention alloc alloc_objects heap heap_objects"
).split()


class Sample(NamedTuple):
    frames: tuple  # outermost first
    thread: str
    cpu: int
    wall: int
    gil: int

    @property
    def functions(self):
        """Without their classes, which only Python 3.11 and later know."""
        return tuple(frame["function"].rsplit(".", 1)[-1] for frame in self.frames)


class Profile:
    """A `mode=all` profile."""

    def __init__(self, document):
        self.document = document
        self.lost = document["lost"]
        stacks = []
        for parent, frame in document["stacks"]:
            stacks.append((*(stacks[parent] if parent >= 0 else ()), document["frames"][frame]))
        self.samples = [
            Sample(
                stacks[row["stack"]],
                document["threads"][row["thread"]]["name"],
                row["cpu"],
                row["wall"],
                row["gil"],
            )
            for row in document["samples"]
        ]

    @classmethod
    def of(cls, child, **query):
        return cls(child.profile(mode="all", **query))

    @classmethod
    def load(cls, path):
        return cls(json.loads(path.read_bytes()))

    def seconds(self, mode, function=None, thread=None):
        """The weight of the stacks that pass through `function`, on `thread`."""
        return 1e-6 * sum(
            getattr(sample, mode)
            for sample in self.samples
            if (function is None or function in sample.functions)
            and (thread is None or sample.thread == thread)
        )

    def below(self, function):
        """The part after `function` of each stack that has it, as a set of name tuples."""
        stacks = (sample.functions for sample in self.samples)
        return {names[names.index(function) + 1 :] for names in stacks if function in names}


def record(spawn, program, *args, options=(), timeout=60, **keywords):
    """Run `program` to its end. Returns its stdout and its profile."""
    path = spawn.directory / "profile.json"
    child = spawn.profiled(program, *args, options=[*options, "--output", path], **keywords)
    return child.finish(timeout), Profile.load(path)


def ahead_of_other_processes():
    """Behind a busy one, a new thread starts on a tick, and so a short one is over by the next."""
    try:
        os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(1))
    except PermissionError:
        pass


def thread_named(child, name):
    """The thread's row, or None."""
    return next((row for row in child.threads() if row["name"] == name), None)


def functions_of(row):
    return [frame["function"].rsplit(".", 1)[-1] for frame in row["stack"]]


def check_generated_functions(profile):
    """Asserts the caller, file and line of each generated `fN` that burns. Returns those Ns."""
    numbers = set()
    for sample in profile.samples:
        if sample.functions[-1] == "burn":
            _, caller, frame, _ = sample.frames
            n = int(frame["function"][1:])
            seen = caller["function"], frame["file"], frame["line"]
            assert seen == ("odd" if n % 2 else "even", f"m{n}", 2 + n % 7), (n, seen)
            numbers.add(n)
    return numbers


# For the programs: CPU time is what they ask for, so a busy machine only makes them take longer.
# They read the clock seldom: a read can end the thread's slice between ticks, where no sample is.
BURN = """
import time

def burn(seconds):
    began = time.thread_time()
    spent = done = 0
    while spent < seconds:
        turns = 2000 + int(done * min(1, (seconds - spent) / (4 * spent or 1)))
        for _ in range(turns):
            pass
        done += turns
        spent = time.thread_time() - began
"""


def with_burn(source):
    return BURN + textwrap.dedent(source)
