"""The options. One table gives each its flag, its keyword of `serve()` and its variable."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Mapping

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 6160
DEFAULT_MODE = "cpu"
DEFAULT_RECORD_LIMIT = 256 << 20
# Begins the variables in which `run` hands its flags to the program's interpreter.
HANDED = "_LIVEFLAME_RUN_"

_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_TIME_UNITS = {"ms": 0.001, "": 1, "s": 1, "m": 60, "h": 3600}
_SWITCH = {
    **dict.fromkeys(("1", "true", "yes", "on"), True),
    **dict.fromkeys(("0", "false", "no", "off"), False),
}

# A parser takes a command line's text or a keyword's value, and returns None for a wrong one.


def _is_digits(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 20


def _whole(low: int, high: int) -> Callable[[object], int | None]:
    def parse(value: object) -> int | None:
        if isinstance(value, str) and _is_digits(value.strip()):
            value = int(value.strip())
        if isinstance(value, int) and not isinstance(value, bool) and low <= value <= high:
            return value
        return None

    return parse


def _one_of(*words: str) -> Callable[[object], object]:
    return lambda value: value if value in words else None


def switch(value: object) -> bool | None:
    return _SWITCH.get(str(value).strip().lower())


def _size(value: object, least: int = 8 << 20) -> int | None:
    text = str(value).strip().lower()
    number = text.rstrip("kmgtib")
    unit, rest = text[len(number) :][:1], text[len(number) + 1 :]
    if (unit, rest) == ("b", ""):
        unit = ""
    if unit not in _UNITS or rest not in ("", "b", "i", "ib"):
        return None
    if not _is_digits(number.rstrip().replace(".", "", 1)):
        return None
    size = int(float(number.rstrip()) * _UNITS[unit])
    return size if least <= size <= _UNITS["t"] else None


def _seconds(value: object) -> float | None:
    text = str(value).strip().lower()
    number = text.rstrip("msh")
    unit = _TIME_UNITS.get(text[len(number) :])
    if unit is None or not _is_digits(number.rstrip().replace(".", "", 1)[:19]):
        return None
    try:
        seconds = round(float(number) * unit, 6)
    except ValueError:
        return None
    return seconds if 0.001 <= seconds <= 3600 else None


def _host(value: object) -> str | None:
    if not isinstance(value, str):
        return None
    return value[1:-1] if value[:1] + value[-1:] == "[]" else value


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None


def _path(value: object) -> str | None:
    if not isinstance(value, (str, bytes, os.PathLike)):
        return None
    path = os.fsdecode(value)
    return path if path and "\0" not in path else None


class Option:
    def __init__(
        self,
        name: str,
        placeholder: str,
        parse: Callable[[object], object],
        accepts: str,
        summary: str,
    ) -> None:
        self.name = name
        self.flag = "--" + name.replace("_", "-")
        self.variable = "LIVEFLAME_" + name.upper()
        self.placeholder = placeholder  # empty for a switch
        self.parse = parse
        self.accepts = accepts
        self.summary = summary


OPTIONS = (
    Option(
        "host",
        "HOST",
        _host,
        "an IPv4 or IPv6 address, or localhost",
        f"the address to listen on ({DEFAULT_HOST})",
    ),
    Option(
        "port",
        "PORT",
        _whole(0, 65535),
        "a whole number from 0 to 65535",
        f"0 picks any ({DEFAULT_PORT}, or the next free one)",
    ),
    Option("unix_socket", "PATH", _path, "the name of a socket", "listen there instead"),
    Option("token", "TOKEN", _text, "text", "what callers must show (generated)"),
    Option("token_file", "FILE", _path, "the name of a file", "read the token from there"),
    Option("tls_cert", "FILE", _path, "the name of a file", "serve https with this PEM chain"),
    Option("tls_key", "FILE", _path, "the name of a file", "the certificate's PEM key"),
    Option(
        "hz",
        "RATE",
        _whole(1, 1000),
        "a whole number from 1 to 1000",
        "samples a second, 1 to 1000 (100)",
    ),
    Option("native", "", switch, "true or false", "put native frames among the Python ones"),
    Option("paused", "", switch, "true or false", "serve, but do not sample until started"),
    Option(
        "capture",
        "HOW",
        _one_of("auto", "timer", "perf", "read"),
        "auto, timer, perf or read",
        "auto, timer, perf (finer) or read (no signals) (auto)",
    ),
    Option(
        "profiler_memory",
        "SIZE",
        _size,
        "a size from 8MiB to 1TiB, such as 64MiB",
        "cap on all that is kept, at least 8MiB (64MiB)",
    ),
    Option("children", "", switch, "true or false", "profile child processes too (on)"),
    Option(
        "output",
        "FILE",
        _path,
        "the name of a file",
        "write the profile at exit, in the format of its ending",
    ),
    Option(
        "mode",
        "MODE",
        _one_of("cpu", "wall", "gil", "tasks"),
        "cpu, wall, gil or tasks",
        f"of a one-mode file: cpu, wall, gil or tasks ({DEFAULT_MODE})",
    ),
    Option("summary", "", switch, "true or false", "print a report to stderr at exit"),
    Option("record_dir", "DIR", _path, "the name of a folder", "keep recent history there"),
    Option(
        "record_limit",
        "SIZE",
        lambda value: _size(value, least=1 << 20),
        "a size from 1MiB to 1TiB, such as 256MiB",
        "cap on that folder, at least 1MiB (256MiB)",
    ),
    Option("log_findings", "", switch, "true or false", "a line on stderr for each finding (on)"),
    Option(
        "blocked_after",
        "TIME",
        _seconds,
        "a time from 1ms to 1h, such as 100ms or 0.5s",
        "when one step counts as blocking its loop (100ms)",
    ),
    Option(
        "slow_after",
        "TIME",
        _seconds,
        "a time from 1ms to 1h, such as 5s or 500ms",
        "when an operation counts as slow (5s)",
    ),
)

# Of `attach` only.
ATTACH_TIMEOUT = 10
TIMEOUT = Option(
    "timeout",
    "SECONDS",
    _whole(1, 86400),
    "a whole number of seconds from 1 to 86400",
    f"how long to wait for a safe point ({ATTACH_TIMEOUT})",
)


class Settings:
    """The options that the user set, checked. `given` beats the variables, where it is not None."""

    def __init__(
        self,
        given: Mapping[str, object],
        *,
        as_flags: bool,
        options: tuple[Option, ...] = OPTIONS,
        variables: bool = True,
    ) -> None:
        self._values: dict[str, object] = {}
        self._spellings: dict[str, str] = {}
        self._paths: list[str] = []
        for option in options:
            raw = given.get(option.name)
            spelling = option.flag if as_flags else option.name
            if raw is None and variables:
                raw = _variable(option)
                if raw is not None:
                    spelling = option.variable
            self._spellings[option.name] = spelling
            if raw is not None:
                self._values[option.name] = value = option.parse(raw)
                if value is None:
                    shown = "" if option.name == "token" else f", not {raw!r}"
                    raise ValueError(f"{spelling} must be {option.accepts}{shown}")
                if option.parse is _path:
                    self._paths.append(option.name)

    def get(self, name: str, default: object = None) -> Any:
        return self._values.get(name, default)

    def spelling(self, name: str) -> str:
        """The flag, keyword or variable that the user set, or else the one that they would set."""
        return self._spellings[name]

    def is_from_variable(self, name: str) -> bool:
        return self._spellings[name].isupper()

    def texts(self) -> dict[str, str]:
        """As flags for another process, which may have another directory."""
        texts = {name: str(value) for name, value in self._values.items()}
        return {**texts, **{name: os.path.abspath(texts[name]) for name in self._paths}}


def _variable(option: Option) -> str | None:
    text = os.environ.get(option.variable)
    # Kubernetes sets LIVEFLAME_PORT=tcp://... beside a Service named liveflame.
    if not text or (option.name == "port" and text.startswith(("tcp://", "udp://", "sctp://"))):
        return None
    return text
