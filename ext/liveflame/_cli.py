"""The command line.

It is parsed by hand because the program's directory may be on `sys.path` here, and may hold a
`gettext.py` or a `locale/` that would break argparse. Values are checked after the launch.
"""

from __future__ import annotations

import os
import sys

from liveflame._launch import launch
from liveflame._options import OPTIONS, TIMEOUT, Option, Settings
from liveflame._stderr import describe, say

_HELP = {
    "": """\
usage: liveflame run [OPTIONS] SCRIPT [ARGS]
       liveflame run [OPTIONS] -m MODULE [ARGS]
       liveflame run [OPTIONS] -- COMMAND [ARGS]
       liveflame attach [OPTIONS] PID
       liveflame demo [OPTIONS]
       liveflame doctor
       liveflame ps
       liveflame dump [PID|URL|PATH]
       liveflame report [PID|URL|PATH]...
       liveflame diff BEFORE AFTER
       liveflame start|stop|detach [PID|URL]
       liveflame --version

A live profiler for Python services, with a flame graph and an HTTP API.

commands:
  run     profile a program while it runs
  attach  profile a process that is already running
  demo    profile a built-in service under its own load
  doctor  find out whether it works here, and if not, why
  ps      list the dashboards that are running
  dump    show the findings, and what each thread and task is doing
  report  show where the time went, in one service or several, or export it
  diff    show what got slower between two runs
  start   start sampling in a running profiler
  stop    stop sampling, and keep the dashboard
  detach  turn liveflame off in a service until it is attached again
""",
    "run": """\
usage: liveflame run [OPTIONS] SCRIPT [ARGS]
       liveflame run [OPTIONS] -m MODULE [ARGS]
       liveflame run [OPTIONS] -- COMMAND [ARGS]

Run a program as `python` would, and serve its profile while it runs. SCRIPT is
a file, or a directory or zip file with a __main__.py. All that follows SCRIPT
or MODULE belongs to the program. COMMAND is anything that starts Python: a
shell script, a console script, or a server that embeds it.

examples:
  liveflame run app.py --debug
  liveflame run --port 7000 -m uvicorn app:app
  liveflame run --output profile.folded --mode wall job.py
  liveflame run -- ./start.sh
""",
    "attach": """\
usage: liveflame attach [OPTIONS] PID

Start the profiler inside a running Python process and its Python descendants,
and print the address of their dashboard. That takes the right to trace them,
and before Python 3.14, gdb.
""",
    "doctor": """\
usage: liveflame doctor

Take real samples, and report what works on this interpreter and kernel, with a
cure for what does not. The exit status is 1 if liveflame will not work here.""",
    "demo": """\
usage: liveflame demo [OPTIONS]

Run a small web shop under a shifting load, and serve its profile until Ctrl-C.
It is healthy unless --fault plants one or more of: hot, blocked-loop,
slow-await, gil-hog, deadlock, task-leak, regression, memory-leak,
repeated-query.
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
            if words[:1] == ["--"]:
                return _run_command(words[1:], flags)
            launch(_program(words), flags)
        elif command == "attach":
            return _attach(words)
        elif command == "doctor":
            return _doctor(words)
        elif command in ("ps", "dump", "report", "diff", "start", "stop", "detach"):
            return _terminal_command(command, words)
        elif command == "demo":
            _demo(words)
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
    except KeyboardInterrupt:
        return 130
    return 0


def _run_command(words: list[str], flags: dict[str, str]) -> int:
    from liveflame._run_command import launch_command

    if not words:
        raise ValueError("run needs a COMMAND after '--'; see liveflame run --help")
    return launch_command(words, flags)


def _attach(words: list[str]) -> int:
    flags = _take_flags("attach", words)
    pid = words.pop(0) if words else ""
    flags.update(_take_flags("attach", words))
    if words or not (pid.isascii() and pid.isdigit() and len(pid) < 10):
        given = f", not {' '.join([pid, *words])!r}" if pid else ""
        raise ValueError(f"attach needs one process id{given}; see liveflame attach --help")
    settings = Settings(flags, as_flags=True, options=_options_of("attach"))
    texts = settings.texts()
    texts.pop(TIMEOUT.name, None)

    import signal

    from liveflame._attach import Refusal
    from liveflame._attach.client import attach, attach_descendants

    for number in (signal.SIGHUP, signal.SIGTERM):  # so that the request is taken back
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        url, is_new, ticket = attach(int(pid), texts, settings.get(TIMEOUT.name))
    except Refusal as refusal:
        say(f"cannot attach to {pid}: {refusal}")
        return 1
    if not is_new:
        say(f"process {pid} has a dashboard already{', and keeps its options' if texts else ''}")
    print(f"liveflame: dashboard at {url}", flush=True)
    if ticket and settings.get("children"):
        joined = []
        for child, reason in attach_descendants(int(pid), ticket, settings.get(TIMEOUT.name)):
            if reason:
                say(f"cannot attach to its descendant {child}: {reason}")
            else:
                joined.append(str(child))
        if joined:
            say(f"also attached to {', '.join(joined)}")
    return 0


def _demo(words: list[str]) -> None:
    from liveflame._demo.options import take_program

    flags = _take_flags("demo", words)
    if words:
        raise ValueError(f"demo takes options only, not {words[0]!r}")
    launch(take_program(flags), flags)


def _doctor(words: list[str]) -> int:
    if words and words[0] in ("-h", "--help"):
        print(_HELP["doctor"])
        return 0
    if words:
        raise ValueError(f"doctor takes no arguments, not {words[0]!r}")
    from liveflame._doctor.report import doctor

    return doctor()


def _terminal_command(command: str, words: list[str]) -> int:
    # These are run beside a program's files, one of which may be an `email.py` or an `http/`.
    try:
        if sys.path and os.path.samefile(sys.path[0], "."):
            del sys.path[0]
    except OSError:  # under sudo, this user may not enter it, and so imports nothing from it
        pass
    from liveflame._terminal.commands import run

    return run(command, words)


def _options_of(command: str) -> tuple[Option, ...]:
    if command == "demo":
        from liveflame._demo.options import DEMO_OPTIONS

        return (*OPTIONS, *DEMO_OPTIONS)
    return (*OPTIONS, TIMEOUT) if command == "attach" else OPTIONS


def _take_flags(command: str, words: list[str]) -> dict[str, str]:
    """Remove our options from the front of `words`."""
    options = {option.flag: option for option in _options_of(command)}
    flags: dict[str, str] = {}
    while words and words[0].startswith("-") and not words[0].startswith("-m"):
        if words[0] == "--" and command == "run":
            break
        flag, equals, text = words.pop(0).partition("=")
        if flag in ("-h", "--help"):
            raise _Help
        if flag not in options:
            raise ValueError(_not_an_option(command, flag))
        option = options[flag]
        text = text if equals else _take_value(option, words)
        adds_up = option.name in ("fault", "tag") and option.name in flags
        flags[option.name] = f"{flags[option.name]},{text}" if adds_up else text
    return flags


def _take_value(option: Option, words: list[str]) -> str:
    if not option.placeholder:
        return "true"
    if not words or words[0].startswith("--") or words[0] == "-m":
        raise ValueError(f"{option.flag} needs a value: {option.accepts}")
    return words.pop(0)


def _program(words: list[str]) -> list[str]:
    if words in ([], ["-m"]):
        raise ValueError("run needs a SCRIPT, -m MODULE or -- COMMAND; see liveflame run --help")
    script = words[0]
    if script.startswith("-m"):
        return words
    try:
        os.stat(script)
    except NotADirectoryError:
        pass  # perhaps a directory inside a zip file, which Python can run
    except OSError as error:
        hint = f"; for a module, use -m {script}, and for a command, -- {script}"
        hint = hint if script.isidentifier() else ""
        raise ValueError(f"cannot open {script!r}: {error.strerror}{hint}") from None
    return words


def _not_a_command(word: str) -> str:
    if word.startswith("-"):
        return f"a command such as run must come before {word!r}; see liveflame --help"
    commands = (
        "the commands are run, attach, demo, doctor, ps, dump, report, diff, start, stop and detach"
    )
    hint = f"try liveflame run {word}" if word.endswith(".py") else commands
    return f"unknown command {word!r}; {hint}"


def _not_an_option(command: str, flag: str) -> str:
    if command == "run" and flag[1:2] in tuple("bBdiOPqsuvWX"):
        return f"unknown option {flag!r}; Python's own go first: python {flag} -m liveflame run"
    return f"unknown option {flag!r}; see liveflame {command} --help"


def _help(command: str) -> str:
    rows = [
        (f"{option.flag} {option.placeholder}", option.summary) for option in _options_of(command)
    ]
    rows.append(("-h, --help", "show this"))
    table = "".join(f"  {left:<24}{right}\n" for left, right in rows)
    return (
        f"{_HELP[command]}\noptions, with their defaults:\n{table}\n"
        "Each option is also a variable, such as LIVEFLAME_PORT. A flag beats a variable."
    )


def _version() -> str:
    from importlib.metadata import version

    return version("liveflame")
