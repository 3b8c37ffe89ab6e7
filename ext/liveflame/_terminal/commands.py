"""The words of the commands that talk to a profiler, or read what it saved."""

from __future__ import annotations

import argparse
import os
import re
import sys
from functools import partial
from typing import NoReturn

from liveflame._endpoint import dashboards
from liveflame._extension import extension
from liveflame._output import Destination, format_of
from liveflame._stderr import describe, say
from liveflame._terminal import folder, replicas, screen
from liveflame._terminal.control import control
from liveflame._terminal.dump import dump
from liveflame._terminal.target import Live, Saved, diff, nothing_runs, resolve, with_companions

_RUNNING = "a pid, a URL or a Unix socket"
_TARGET = "a pid, a URL, a Unix socket, a saved .json file or a record folder"
_ABOUT = {
    "ps": "List your dashboards (all, for root): pid, command, and URL with token.",
    "dump": "Show the findings, and what each thread and task is doing.",
    "report": "Show where the time went, or export it. Of several targets, also how they differ.",
    "diff": "Show what got slower or faster, and what is within sampling error.",
    "start": "Start sampling, in every process of the service. Earlier data is kept.",
    "stop": "Stop sampling, in every process of the service. The dashboard stays.",
    "detach": "Turn liveflame off until it is attached again: no port, thread or hook stays.",
}

# Parameters of the API, which checks them: the placeholder (none for a switch), and the help.
_PARAMETERS = {
    "last": ("SECONDS", "only that much of the latest time"),
    "from": ("TIME", "the window's start, in Unix seconds or as 2026-12-25T03:10"),
    "to": ("TIME", "its end; of a record folder, the first file that reaches it"),
    "seconds": ("SECONDS", "wait, and take exactly the next so many seconds"),
    "pid": ("PID", "only that process"),
    "thread": ("THREAD", "only the threads with that id or name"),
    "state": ("STATE", "only the time in that state, such as io_wait"),
    "label": ("KEY:VALUE", "only the time under that label"),
    "operation_id": ("ID", "only that one call of an operation"),
    "trace_id": ("HEX", "only that OpenTelemetry trace; a traceparent will do"),
    "hz": ("RATE", "samples a second"),
    "heap": ("on|off", "sample allocations"),
    "lines": ("", "split a function by the line being run"),
    "nest": ("", "put awaited tasks under the task that awaits them"),
    "native": ("", "with native frames"),
}
_TAKES = {
    "dump": "pid to native",
    "report": "last from to seconds pid thread state label operation_id trace_id lines nest",
    "diff": "last thread label",
    "start": "hz seconds native heap",
    "stop": "",
    "detach": "",
}
_HELP_IN = {
    ("dump", "to"): "of a record folder, the first file that reaches that time",
    ("start", "seconds"): "stop again after that long",
}
_OPERANDS = {"ps": "", "diff": " [OPTIONS] BEFORE AFTER", "report": " [OPTIONS] [TARGET...]"}
_SWITCHED = {"on": "true", "off": "false"}
_TRACEPARENT = re.compile(r"\w{2}-(\w{32})-\w{16}-\w{2}")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}; see {self.prog} --help")


def _parser(command: str) -> _Parser:
    operands = _OPERANDS.get(command, " [OPTIONS] [TARGET]")
    parser = _Parser(
        f"liveflame {command}", f"%(prog)s{operands}", _ABOUT[command], allow_abbrev=False
    )
    add = parser.add_argument
    if command == "ps":
        return parser
    modes = extension.modes()
    if command == "diff":
        add("before", metavar="BEFORE", help=_TARGET)
        add("after", metavar="AFTER", help="likewise")
        add(
            "--mode", choices=modes, default="cpu", metavar="MODE", help=f"{', '.join(modes)} (cpu)"
        )
    elif command == "report":
        add("targets", nargs="*", metavar="TARGET", help=f"{_TARGET} (the only dashboard)")
    else:
        kinds = _TARGET if command == "dump" else _RUNNING
        add("target", nargs="?", metavar="TARGET", help=f"{kinds} (the only dashboard)")
    if command == "report":
        formats = [name for name, *_ in extension.formats()]
        add("--format", choices=formats, metavar="FORMAT", help=f"{', '.join(formats)} (text)")
        add("--output", metavar="FILE", help="write there, in the format of its ending")
        modes.append("all")
        add("--mode", choices=modes, metavar="MODE", help=f"{', '.join(modes)} (cpu; json: all)")
    if command == "dump":
        add("--all", action="store_true", help="leave out no finding, thread or frame")
    for name in _TAKES[command].split():
        placeholder, about = _PARAMETERS[name]
        about = _HELP_IN.get((command, name), about)
        flag = "--" + name.replace("_", "-")
        if placeholder == "on|off":
            add(flag, nargs="?", const="on", choices=_SWITCHED, metavar=placeholder, help=about)
        elif placeholder:
            add(flag, metavar=placeholder, help=about)
        else:
            add(flag, action="store_const", const="true", help=about)
    if command in ("dump", "report", "diff"):
        add("--width", type=int, metavar="COLUMNS", help="of the text (the terminal's, or 100)")
    tokens = parser.add_mutually_exclusive_group()
    tokens.add_argument("--token", help="for a URL or a socket (LIVEFLAME_TOKEN)")
    tokens.add_argument("--token-file", metavar="FILE", help="read it there (LIVEFLAME_TOKEN_FILE)")
    return parser


def run(command: str, words: list[str]) -> int:
    try:
        if sys.stdout is None:
            raise OSError("the standard output is closed")
        options = _parser(command).parse_intermixed_args(words)
        if command == "ps":
            _ps()
        elif command in ("start", "stop", "detach"):
            done = control(command, _target(options.target, options), _query(options))
            screen.show([done], with_headings=False)
        else:
            {"dump": _dump, "report": _report, "diff": _diff}[command](options)
    except (ValueError, OSError) as error:
        # It may quote a file, or a server.
        say(screen.clean(describe(error)))
        return 2 if isinstance(error, ValueError) else 1
    return 0


def _ps() -> None:
    found = dashboards()
    if not found:
        say(nothing_runs())
        return
    rows = [("PID", "COMMAND", "URL")]
    rows += [(str(each.pid), screen.clean(each.command, 24), each.link) for each in found]
    pids, commands = (max(extension.columns_of(row[i]) for row in rows) for i in (0, 1))
    # A link is never cut: half a token is no use.
    lines = [
        f"{pid:<{pids}}  {command}{' ' * (commands - extension.columns_of(command))}  {link}"
        for pid, command, link in rows
    ]
    screen.show(lines, with_headings=False)


def _unix_time(flag: str, text: str) -> str:
    """A date without a zone is local time."""
    if text.replace(".", "", 1).isdigit():
        return text
    from datetime import datetime

    try:
        zoned = text.replace(" UTC", "Z").replace("Z", "+00:00")
        return f"{datetime.fromisoformat(zoned).timestamp():.6f}"
    except (ValueError, OverflowError):
        examples = "Unix seconds, or a date such as 2026-12-25T03:10 or 2026-12-25T03:10Z"
        raise ValueError(f"--{flag} must be {examples}, not {text!r}") from None


def _query(options: argparse.Namespace) -> dict[str, str]:
    given = {name: getattr(options, name, None) for name in _PARAMETERS}
    traceparent = _TRACEPARENT.fullmatch(given["trace_id"] or "")
    given["trace_id"] = traceparent[1] if traceparent else given["trace_id"]
    given["heap"] = _SWITCHED.get(given["heap"] or "")
    return {
        name: _unix_time(name, value) if name in ("from", "to") else value
        for name, value in given.items()
        if value is not None
    }


def _width(options: argparse.Namespace) -> int:
    least, default, most = extension.text_widths()
    if options.width is None:
        return default if getattr(options, "output", None) else screen.width()
    if not least <= options.width <= most:
        raise ValueError(f"--width must be from {least} to {most}, not {options.width}")
    return int(options.width)


def _target(word: str | None, options: argparse.Namespace) -> Live | Saved:
    def token() -> str:
        if options.token or (os.environ.get("LIVEFLAME_TOKEN") and not options.token_file):
            return str(options.token or os.environ["LIVEFLAME_TOKEN"])
        path = options.token_file or os.environ.get("LIVEFLAME_TOKEN_FILE")
        if not path:
            return ""
        try:
            with open(path, "rb") as file:
                return file.read(4096).strip().decode("latin-1")
        except OSError as error:
            raise OSError(f"cannot read the token in {path!r}: {error.strerror}") from None

    return resolve(word, _query(options), token)


def _name_the_files(targets: list[Live | Saved]) -> None:
    """Those of one folder. On stderr, since the output may be in any format."""
    choices = [each.choice for each in targets if isinstance(each, Saved) and each.choice]
    if choices:
        others = f" and {screen.counted(len(choices) - 1, 'other run')}" * (len(choices) > 1)
        say(screen.clean(f"reading {choices[0].picked.path}{others}"))
        runs = {each.picked.run for each in choices}
        unread = [record for record in choices[0].unfinished() if record.run not in runs]
        for record in folder.most_telling(unread):
            say(screen.clean(f"another run recorded no exit: {record.path}"))


def _dump(options: argparse.Namespace) -> None:
    width, query = _width(options), _query(options)
    target = _target(options.target, options)
    if "to" in query and isinstance(target, Live):
        raise ValueError("--to needs a record folder: a running profiler is dumped as it is now")
    screen.show(dump(target, query, width, options.all))


def _open(word: str | None, options: argparse.Namespace) -> list[Live | Saved]:
    targets = with_companions(_target(word, options), _query(options))
    _name_the_files(targets)
    return targets


def _profile(options: argparse.Namespace, query: dict[str, str]) -> tuple[bytes, list[str]]:
    """Also a line for each target that is left out."""
    words = list(dict.fromkeys(options.targets)) or [None]
    if len(words) > 1:
        return replicas.report([partial(_open, word, options) for word in words], query)
    targets = _open(words[0], options)
    if len(targets) > 1:
        return replicas.report([lambda: targets], query)
    if query["format"] == "json" and isinstance(targets[0], Live):
        query = {"mode": "all", **query}
    return targets[0].profile(query), []


def _report(options: argparse.Namespace) -> None:
    name = options.output
    format = options.format or (format_of(name, "--output")[0] if name else "text")
    destination = Destination(name, "--output") if name else None
    _, ending, _, is_binary = next(row for row in extension.formats() if row[0] == format)
    if is_binary and not destination and sys.stdout.isatty():
        raise ValueError(f"{format} is binary: give --output FILE{ending}, or redirect it")
    query = {**_query(options), "format": format}
    if format == "text":
        query["width"] = str(_width(options))
    if options.mode:
        query["mode"] = options.mode
    content, left_out = _profile(options, query)
    if left_out and format == "text" and not destination:
        page = screen.Page(_width(options))
        page.line("Left out")
        for line in left_out:
            page.paragraph(line, 2)
        screen.show([*page.lines, ""])
    else:
        for line in left_out:
            say(screen.clean(f"left out: {line}"))
    if destination:
        destination.write(content)
    elif format == "text" or sys.stdout.isatty():
        lines = content.decode(errors="replace").rstrip("\n").split("\n")
        screen.show(lines, with_headings=format == "text")
    else:
        screen.write(content)


def _diff(options: argparse.Namespace) -> None:
    shown = {"format": "text", "mode": options.mode, "width": str(_width(options))}
    query, runs = _query(options), []
    for word in (options.before, options.after):
        target = _target(word, options)
        _name_the_files([target])
        if isinstance(target, Live):
            runs.append(Saved(target.name, target.profile({**query, "mode": "all"})).source(shown))
        else:
            runs.append(target.source({**query, **shown}))
    screen.show(diff(*runs).splitlines())
