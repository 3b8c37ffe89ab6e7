"""Replaces this process by `python PROGRAM`, with `_boot/sitecustomize.py` set to run first.

The program is thus started by the interpreter itself, under our pid: its arguments, `__main__`,
tracebacks and exit status need no imitation. Signals need no care either. The mask and whatever
was ignored outlive an exec, and the new interpreter makes the same changes as this one did.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

_PREFIX = "_LIVEFLAME_RUN_"  # as in _boot/sitecustomize.py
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
    if os.pathsep in PACKAGE:
        raise ValueError(f"PYTHONPATH cannot name {PACKAGE!r}; install under a path with no colon")

    environment = _first_environment()
    handed = {"START": "1", **flags}
    search_path = environment.get("PYTHONPATH")
    if search_path is not None:
        handed["PYTHONPATH"] = search_path
    boot = os.path.join(PACKAGE, "_boot")
    environment["PYTHONPATH"] = boot + os.pathsep + search_path if search_path else boot
    environment.update((_PREFIX + name, text) for name, text in handed.items())
    os.execve(sys.executable, [sys.executable, *_interpreter_flags(), *program], environment)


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
