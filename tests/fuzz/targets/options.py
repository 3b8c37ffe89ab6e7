"""Options as flags, keywords and variables: each is taken within its bounds, or refused by name.

Input: the words of a command line, one a line. It takes libFuzzer's arguments.
"""

import os
import sys

import atheris

with atheris.instrument_imports(include=["liveflame"]):
    from liveflame import _cli, _options

BOUNDS = {"port": (0, 65535), "hz": (1, 1000), "profiler_memory": (8 << 20, 1 << 40)}
ODD_VALUES = [True, -1, 1 << 70, 1.5, float("nan"), float("inf"), b"\xff", [], {}, object()]


def settle(given, as_flags):
    """The values, or None if they were refused."""
    try:
        settings = _options.Settings(given, as_flags=as_flags)
    except ValueError as error:
        spelling = str(error).split()[0]
        assert any(spelling in (o.name, o.flag, o.variable) for o in _options.OPTIONS), error
        return None
    values = {option.name: settings.get(option.name) for option in _options.OPTIONS}
    for name, (low, high) in BOUNDS.items():
        assert values[name] is None or (type(values[name]) is int and low <= values[name] <= high)
    return values


@atheris.instrument_func
def fuzz(data):
    try:
        flags = _cli._take_flags("run", os.fsdecode(data).split("\n"))
    except (ValueError, _cli._Help):
        return
    values = settle(flags, True)
    assert settle(flags, False) == values
    settle({name: ODD_VALUES[len(text) % len(ODD_VALUES)] for name, text in flags.items()}, False)

    # An empty variable is unset, and one with a scheme may be from Kubernetes.
    if all(text and "\0" not in text and "://" not in text for text in flags.values()):
        variables = {f"LIVEFLAME_{name.upper()}": text for name, text in flags.items()}
        os.environ.update(variables)
        try:
            assert settle({}, False) == values
        finally:
            for name in variables:
                del os.environ[name]


if __name__ == "__main__":
    for inherited in [name for name in os.environ if name.startswith("LIVEFLAME")]:
        del os.environ[inherited]
    atheris.Setup(sys.argv, fuzz)
    atheris.Fuzz()
