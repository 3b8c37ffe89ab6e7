"""Replaces this process by `python PROGRAM`, with `_boot/sitecustomize.py` set to run first.

The program is thus started by the interpreter itself, under our pid: its arguments, `__main__`,
tracebacks and exit status need no imitation. Signals need no care either. The mask and whatever
was ignored outlive an exec, and the new interpreter makes the same changes as this one did.
"""

from __future__ import annotations

import os
import sys

from liveflame._family import COMMAND, OWNER, TICKET, call_off_launch_watchdog
from liveflame._options import HANDED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

PACKAGE = os.path.dirname(os.path.abspath(__file__))


def launch(program: list[str], flags: dict[str, str]) -> NoReturn:
    """`program` is what follows `python`. `flags` holds each given option's text, by name."""
    for letter, is_set in (
        ("I", sys.flags.isolated),
        ("E", sys.flags.ignore_environment),
        ("S", sys.flags.no_site),
    ):
        if is_set:
            raise ValueError(
                f"Python's -{letter} keeps the profiler from loading; "
                "leave it out, or call liveflame.serve() in the program"
            )
    environment = environment_with({"SCRIPT": "1", **flags})
    os.execve(sys.executable, [sys.executable, *_interpreter_flags(), *program], environment)


def environment_with(handed: dict[str, str]) -> dict[str, str]:
    """One in which Python loads our `sitecustomize`, and finds `handed`."""
    if os.pathsep in PACKAGE:
        raise ValueError(f"PYTHONPATH cannot name {PACKAGE!r}; install under a path with no colon")
    environment = _first_environment()
    if COMMAND in environment:  # this `run` is inside another, and takes its place
        call_off_launch_watchdog(environment[COMMAND])
        places = environment.pop("PYTHONPATH", "").split(os.pathsep)
        kept = os.pathsep.join(place for place in places if not place.endswith("/liveflame/_boot"))
        environment = {k: text for k, text in environment.items() if not k.startswith(HANDED)}
        if kept:
            environment["PYTHONPATH"] = kept
    environment.pop(OWNER, None)
    environment.pop(TICKET, None)
    search_path = environment.get("PYTHONPATH")
    if search_path is not None:
        handed = {**handed, "PYTHONPATH": search_path}
    boot = os.path.join(PACKAGE, "_boot")
    environment["PYTHONPATH"] = boot + os.pathsep + search_path if search_path else boot
    environment.update((HANDED + name, text) for name, text in handed.items())
    return environment


def _words_of(name: str) -> list[str]:
    with open(f"/proc/self/{name}", "rb") as file:
        return [os.fsdecode(word) for word in file.read().split(b"\0")[:-1]]


def _first_environment() -> dict[str, str]:
    """As it was before Python started.

    In the C locale Python sets LC_CTYPE, and a second one that found it would not use UTF-8 mode.
    """
    try:
        entries = [word.partition("=") for word in _words_of("environ")]
    except OSError:
        return dict(os.environ)
    environment: dict[str, str] = {}
    for name, equals, value in entries:
        if name and equals:
            environment.setdefault(name, value)
    return environment


def _interpreter_flags() -> list[str]:
    """Those that this interpreter was given. `sys.flags` lacks some, such as -u."""
    words = iter((getattr(sys, "orig_argv", None) or _words_of("cmdline"))[1:])
    flags: list[str] = []
    for word in words:
        if word in ("-", "--") or not word.startswith("-"):
            break
        if word.startswith("--"):  # --check-hash-based-pycs, the only long one that runs a program
            flags += [word, next(words)]
            continue
        for at, letter in enumerate(word[1:], 2):
            if letter in "cm":
                return flags
            if letter in "WX":
                flags += [f"-{letter}", word[at:] or next(words)]
                break
            flags.append(f"-{letter}")
    return flags
