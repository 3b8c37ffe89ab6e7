"""The command line.

It is parsed by hand because the program's directory may be on `sys.path` here, and may hold a
`gettext.py` or a `locale/` that would break argparse. Values are checked after the launch.
"""

from __future__ import annotations

import os
import sys

from liveflame._launch import PACKAGE, launch
from liveflame._options import OPTIONS
from liveflame._stderr import describe, say

_HELP = {
    "": """\
usage: liveflame run [OPTIONS] SCRIPT [ARGS]
       liveflame run [OPTIONS] -m MODULE [ARGS]
       liveflame demo [OPTIONS]
       liveflame --version

A live profiler for Python services, with a flame graph and an HTTP API.

commands:
  run   profile a program while it runs
  demo  profile a built-in service under its own load
""",
    "run": """\
usage: liveflame run [OPTIONS] SCRIPT [ARGS]
       liveflame run [OPTIONS] -m MODULE [ARGS]

Run a program as `python` would, and serve its profile while it runs. SCRIPT is
a file, or a directory or zip file with a __main__.py. All that follows SCRIPT
or MODULE belongs to the program.

examples:
  liveflame run app.py --debug
  liveflame run --port 7000 -m uvicorn app:app
  liveflame run --output profile.folded --mode wall job.py
""",
    "demo": """\
usage: liveflame demo [OPTIONS]

Run a small web shop under a shifting load, and serve its profile until Ctrl-C.
""",
}


class _Help(Exception):
    pass


def main() -> int:
    """Returns only if no program was started."""
    words = sys.argv[1:]
    if not words:
        print(_help(""), file=sys.stderr)
        return 2
    command = words.pop(0)
    try:
        if command == "run":
            flags = _take_flags(command, words)
            launch(_program(words), flags)
        elif command == "demo":
            flags = _take_flags(command, words)
            if words:
                raise ValueError(f"demo takes options only, not {words[0]!r}")
            launch([os.path.join(PACKAGE, "_demo", "shop.py")], flags)
        elif command in ("-h", "--help"):
            print(_help(""))
        elif command in ("-V", "--version"):
            print(f"liveflame {_version()}")
        else:
            raise ValueError(_not_a_command(command))
    except _Help:
        print(_help(command))
    except (ValueError, OSError) as error:
        say(describe(error))
        return 2 if isinstance(error, ValueError) else 1
    return 0


def _take_flags(command: str, words: list[str]) -> dict[str, str]:
    """Remove our options from the front of `words`."""
    options = {option.flag: option for option in OPTIONS}
    flags = {}
    while words and words[0].startswith("-") and not words[0].startswith("-m"):
        flag, equals, text = words.pop(0).partition("=")
        if flag in ("-h", "--help"):
            raise _Help
        if flag not in options:
            raise ValueError(_not_an_option(command, flag))
        option = options[flag]
        if equals:
            flags[option.name] = text
        elif not option.placeholder:
            flags[option.name] = "true"
        elif words and not words[0].startswith("--") and words[0] != "-m":
            flags[option.name] = words.pop(0)
        else:
            raise ValueError(f"{flag} needs a value: {option.accepts}")
    return flags


def _program(words: list[str]) -> list[str]:
    if words in ([], ["-m"]):
        raise ValueError("run needs a SCRIPT, or -m MODULE; see liveflame run --help")
    script = words[0]
    if script.startswith("-m"):
        return words
    try:
        os.stat(script)
    except NotADirectoryError:
        pass  # perhaps a directory inside a zip file, which Python can run
    except OSError as error:
        hint = f"; for a module, use -m {script}" if script.isidentifier() else ""
        raise ValueError(f"cannot open {script!r}: {error.strerror}{hint}") from None
    return words


def _not_a_command(word: str) -> str:
    if word.startswith("-"):
        return f"run or demo must come before {word!r}; see liveflame --help"
    hint = f"try liveflame run {word}" if word.endswith(".py") else "the commands are run and demo"
    return f"unknown command {word!r}; {hint}"


def _not_an_option(command: str, flag: str) -> str:
    if command == "run" and flag == "--":
        return "run takes a Python SCRIPT or -m MODULE, with no '--' before it"
    if command == "run" and flag[1:2] in tuple("bBdiOPqsuvWX"):
        return f"unknown option {flag!r}; Python's own go first: python {flag} -m liveflame run"
    return f"unknown option {flag!r}; see liveflame {command} --help"


def _help(command: str) -> str:
    rows = [(f"{option.flag} {option.placeholder}", option.summary) for option in OPTIONS]
    rows.append(("-h, --help", "show this"))
    table = "".join(f"  {left:<24}{right}\n" for left, right in rows)
    return (
        f"{_HELP[command]}\noptions, with their defaults:\n{table}\n"
        "Each option is also a variable, such as LIVEFLAME_PORT. A flag beats a variable."
    )


def _version() -> str:
    from importlib.metadata import version

    return version("liveflame")
