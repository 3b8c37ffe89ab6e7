"""The options. One table gives each its flag, its keyword of `serve()` and its variable."""

from __future__ import annotations

import os

from liveflame import _identity, _push

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Mapping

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


def switch(value: object) -> bool | None:
    return _SWITCH.get(str(value).strip().lower())


def _size(value: object, least: int) -> int | None:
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


def _mode(value: object) -> object:
    if value == "cpu":  # the default, which the launcher reads without the extension
        return value
    from liveflame._extension import extension

    return value if value in extension.modes() else None


def _path(value: object) -> str | None:
    if not isinstance(value, (str, bytes, os.PathLike)):
        return None
    path = os.fsdecode(value)
    return path if path and "\0" not in path else None


class Option:
    """`default` is as a user would type it. `to_c` is for an option of server/model/options.h."""

    def __init__(
        self,
        name: str,
        kind: tuple[str, Callable[[object], object], str],
        summary: str,
        default: str = "",
        to_c: Callable[[Any], int] | None = None,
    ) -> None:
        self.name = name
        self.flag = "--" + name.replace("_", "-")
        self.variable = "LIVEFLAME_" + name.upper()
        self.placeholder, self.parse, self.accepts = kind
        self.summary = f"{summary} ({default})" if default else summary
        self.default = self.parse(default) if default else None
        self.to_c = to_c


# A kind of value is its placeholder in the help, its parser, and what that accepts.
SWITCH = "", switch, "true or false"
FILE = "FILE", _path, "the name of a file"
TIME = "TIME", _seconds, "a time from 1ms to 1h, such as 100ms or 5s"


def whole_number(
    placeholder: str, low: int, high: int
) -> tuple[str, Callable[[object], object], str]:
    return placeholder, _whole(low, high), f"a whole number from {low} to {high}"


def _choice(placeholder: str, *words: str) -> tuple[str, Callable[[object], object], str]:
    accepts = f"{', '.join(words[:-1])} or {words[-1]}"
    return placeholder, lambda value: value if value in words else None, accepts


def _size_from(least: int) -> tuple[str, Callable[[object], object], str]:
    accepts = f"a size from {least}MiB to 1TiB, such as 64MiB"
    return "SIZE", lambda value: _size(value, least << 20), accepts


def _microseconds(seconds: float) -> int:
    return round(seconds * 1e6)


OPTIONS = (
    Option(
        "host",
        ("HOST", _host, "an IPv4 or IPv6 address, or localhost"),
        "the address to listen on",
        "127.0.0.1",
    ),
    Option("port", whole_number("PORT", 0, 65535), "0 picks any; unset, the first free", "6160"),
    Option("unix_socket", ("PATH", _path, "the name of a socket"), "listen there instead"),
    Option("token", ("TOKEN", _text, "text"), "what callers must show (generated)"),
    Option("token_file", FILE, "read the token from there"),
    Option("tls_cert", FILE, "serve https with this PEM chain"),
    Option("tls_key", FILE, "the certificate's PEM key"),
    Option("hz", whole_number("RATE", 1, 1000), "samples a second, 1 to 1000", "100", int),
    Option("native", SWITCH, "put native frames among the Python ones", "off", int),
    Option("heap", SWITCH, "sample allocations", "on", int),
    Option("integrations", SWITCH, "learn routes, jobs and queries from libraries", "on", int),
    Option("paused", SWITCH, "serve, but do not sample until started", "off"),
    Option(
        "capture",
        _choice("HOW", "auto", "timer", "perf", "read"),
        "auto, timer, perf (finer) or read (no signals)",
        "auto",
        ("auto", "timer", "read", "perf").index,  # as lf_capture has them
    ),
    Option(
        "profiler_memory", _size_from(8), "cap on all that is kept, at least 8MiB", "64MiB", int
    ),
    Option("children", SWITCH, "profile child processes too", "on"),
    Option(
        "service",
        ("NAME", _identity.parse_service, _identity.ACCEPTED_SERVICE),
        "its name (OTEL_SERVICE_NAME, or the command)",
    ),
    Option(
        "tag",
        ("KEY=VALUE", _identity.parse_tags, _identity.ACCEPTED_TAGS),
        "say more of it; may repeat",
    ),
    Option("output", FILE, "write the profile at exit, in the format of its ending"),
    Option(
        "mode",
        ("MODE", _mode, "one mode, such as cpu, wall, gil or tasks"),
        "of a one-mode file, such as wall or tasks",
        "cpu",
    ),
    Option("summary", SWITCH, "print a report to stderr at exit", "off"),
    Option("record_dir", ("DIR", _path, "the name of a folder"), "keep recent history there"),
    Option("record_limit", _size_from(1), "cap on that folder, at least 1MiB", "256MiB"),
    Option(
        "otlp_endpoint",
        ("URL", _push.parse_url, _push.ACCEPTED_URL),
        "push profiles there, by OTLP over HTTP",
    ),
    Option("log_findings", SWITCH, "a line on stderr for each finding", "on"),
    Option(
        "blocked_after", TIME, "when one step counts as blocking its loop", "100ms", _microseconds
    ),
    Option("slow_after", TIME, "when an operation counts as slow", "5s", _microseconds),
)

# Of `attach` only.
TIMEOUT = Option(
    "timeout",
    ("SECONDS", _whole(1, 86400), "a whole number of seconds from 1 to 86400"),
    "how long to wait for a safe point",
    "10",
)


def defaults_for_c() -> dict[str, int]:
    defaults = {option.name: option.to_c(option.default) for option in OPTIONS if option.to_c}
    return {**defaults, "slow_after_is_given": False}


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
        self._options = {option.name: option for option in options}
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
                    shown = "" if option.name in ("token", "otlp_endpoint") else f", not {raw!r}"
                    raise ValueError(f"{spelling} must be {option.accepts}{shown}")

    def get(self, name: str) -> Any:
        """The value that was set, or else the default, or else None."""
        return self._values.get(name, self._options[name].default)

    def is_set(self, name: str) -> bool:
        return name in self._values

    def for_c(self) -> dict[str, int]:
        """Those that were set, as `_native.configure` takes them."""
        converters = ((name, self._options[name].to_c) for name in self._values)
        values = {name: to_c(self._values[name]) for name, to_c in converters if to_c}
        return {**values, "slow_after_is_given": True} if "slow_after" in values else values

    def spelling(self, name: str) -> str:
        """The flag, keyword or variable that the user set, or else the one that they would set."""
        return self._spellings[name]

    def describe(self, name: str) -> str:
        """For a message: the value, and the spelling that set it."""
        return f"{self.get(name)!r} ({self.spelling(name)})"

    def is_from_variable(self, name: str) -> bool:
        return self._spellings[name].isupper()

    def texts(self) -> dict[str, str]:
        """As flags for another process, which may have another directory."""
        texts = {name: str(value) for name, value in self._values.items()}
        paths = (name for name in texts if self._options[name].parse is _path)
        return {**texts, **{name: os.path.abspath(texts[name]) for name in paths}}


def _variable(option: Option) -> str | None:
    text = os.environ.get(option.variable)
    # Kubernetes sets LIVEFLAME_PORT=tcp://... beside a Service named liveflame.
    if not text or (option.name == "port" and text.startswith(("tcp://", "udp://", "sctp://"))):
        return None
    return text
