"""Each option as a flag, a keyword and a variable."""

import errno
import re
import socket

import pytest

from harness import BANNER

pytestmark = pytest.mark.once

MIB = 1 << 20
STATUS = "import json, liveflame; print(json.dumps(liveflame.status()))"


def start(spawn, way, **options):
    """A child that sets the options in that way, and prints its status."""
    env = {"LIVEFLAME_PORT": 0}
    if way == "keyword":
        return spawn.plain(f"import liveflame; liveflame.serve(**{options!r})\n{STATUS}", env=env)
    if way == "variable":
        env.update({spelling(way, name): value for name, value in options.items()})
    flags = [f"{spelling(way, name)}={value}" for name, value in options.items() if way == "flag"]
    return spawn.cli("run", *flags, spawn.script(STATUS), env=env)


def spelling(way, name):
    flag = "--" + name.replace("_", "-")
    return {"flag": flag, "keyword": name, "variable": f"LIVEFLAME_{name.upper()}"}[way]


def settings_of(child):
    status = child.read_json()
    return status["sampling"], status["hz"], status["memory_limit_bytes"]


@pytest.fixture(params=["flag", "keyword", "variable"])
def way(request):
    return request.param


@pytest.fixture
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def test_the_defaults(spawn):
    child = spawn.profiled(STATUS)
    assert settings_of(child) == (True, 100, 64 * MIB)
    child.finish()
    assert re.fullmatch(r"liveflame: dashboard at http://127\.0\.0\.1:\d+/\n", child.stderr)


def test_options_reach_the_profiler(spawn, way):
    paused = start(spawn, way, hz=7, paused=True, profiler_memory="12MiB")
    reading = start(spawn, way, capture="read", native=True, blocked_after="1.5s")
    assert settings_of(paused) == (False, 7, 12 * MIB)
    status = reading.read_json()
    assert (status["capture"], status["native"], status["blocked_after"]) == ("read", True, 1.5)


def test_the_ways_to_write_a_time():
    from liveflame._options import Settings

    def read(value):
        return Settings({"blocked_after": value}, as_flags=True).get("blocked_after")

    right = {
        "100ms": 0.1,
        " 1 MS ": 0.001,
        ".5s": 0.5,
        "2": 2,
        0.1 + 0.2: 0.3,
        "2m": 120,
        "1h": 3600,
    }
    assert {text: read(text) for text in right} == right
    for wrong in ("", "ms", "0", "0.5ms", "-1s", "2h", "1e3", "nan", "1sm", "1.2.3", "5us", True):
        with pytest.raises(ValueError, match="--blocked-after must be a time from 1ms to 1h"):
            read(wrong)


def test_a_flag_or_keyword_beats_a_variable(spawn):
    env = {"LIVEFLAME_HZ": "junk", "LIVEFLAME_PAUSED": "yes", "LIVEFLAME_PROFILER_MEMORY": "9M"}
    flags = spawn.profiled(STATUS, options=["--hz", "9", "--paused=off"], env=env)
    keywords = spawn.plain(
        f"import liveflame; liveflame.serve(port=0, hz=9, paused=False)\n{STATUS}", env=env
    )
    assert settings_of(flags) == settings_of(keywords) == (True, 9, 9 * MIB)


def test_paused_takes_no_value_and_an_empty_variable_is_unset(spawn):
    child = spawn.profiled(STATUS, options=["--paused"], env={"LIVEFLAME_HZ": ""})
    assert settings_of(child) == (False, 100, 64 * MIB)


def test_sizes_are_read_as_people_type_them(spawn):
    sizes = {
        8 * MIB: [8 * MIB, str(8 * MIB), f"{8 * MIB}B", "8192k", "8MB"],
        32 * MIB: ["32M", "32m", "32Mi", "32MiB", "32 MiB", " 32mb "],
        512 * MIB: ["0.5GiB", ".5g"],
    }
    child = spawn.plain(f"""
        import liveflame
        for typed in {[typed for spellings in sizes.values() for typed in spellings]}:
            with liveflame.serve(port=0, paused=True, profiler_memory=typed):
                print(liveflame.status()["memory_limit_bytes"])
    """)
    assert child.finish().split() == [str(size) for size in sizes for _ in sizes[size]]


def test_wrong_values_raise_value_error_and_open_nothing(spawn):
    wrong = {
        "port": [-1, 65536, "http", "8 0", "٨٠", 80.0, True, "9" * 5000],
        "hz": [0, 1001, "1e2", 2.5, True, ""],
        "paused": ["maybe", 2],
        "capture": ["ptrace", "", 1],
        "profiler_memory": [64, "7.9MiB", "MiB", "64MM", "64ib", "-64M", "nan", "1.2.3G", "2T"],
        "mode": ["all", "CPU"],
        "output": ["", 3, "a\0.json"],
        "host": [1, "", "127.0.0.1\0", "\udcff", "1.2.3", "127.0.0.256", ":::", "::1%"],
    }
    cases = [(name, value) for name in wrong for value in wrong[name]]
    child = spawn.plain(f"""
        import liveflame
        for name, value in {cases!r}:
            try:
                liveflame.serve(**{{"port": 0, name: value}})
            except ValueError as error:
                print(str(error).split(" must be ")[0])
        print(liveflame.status()["sampling"])
    """)
    assert child.finish().split() == [name for name, _ in cases] + ["False"]
    assert child.stderr == ""


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("hz", "0", "must be a whole number from 1 to 1000, not '0'"),
        ("profiler_memory", "1M", "must be a size from 8MiB"),
        ("host", "1.2.3", "must be an IPv4 or IPv6 address or a name of this machine, not '1.2.3'"),
        ("output", "x.svg", "must end in .json"),
    ],
)
def test_an_error_names_the_option_as_it_was_given(spawn, way, name, value, message):
    child = start(spawn, way, **{name: value})
    assert (child.wait(), child.stdout) == (1 if way == "keyword" else 2, "")
    lines = child.stderr.splitlines()
    prefix = "ValueError" if way == "keyword" else "liveflame"
    assert lines[-1].startswith(f"{prefix}: {spelling(way, name)} {message}")
    assert way == "keyword" or len(lines) == 1


def test_a_taken_port_that_was_asked_for_is_an_error(spawn, way, taken_port):
    child = start(spawn, way, port=taken_port)
    assert (child.wait(), child.stdout) == (1, "")
    prefix = f"OSError: [Errno {errno.EADDRINUSE}]" if way == "keyword" else "liveflame:"
    assert child.stderr.splitlines()[-1] == (
        f"{prefix} cannot listen on 127.0.0.1:{taken_port} ({spelling(way, 'port')}): "
        "Address already in use"
    )


def test_a_taken_default_port_gives_way_to_the_next(spawn):
    script = spawn.script("input()")
    first = spawn.cli("run", script)
    assert 6160 <= first.port < 6260  # 6160 itself, unless this machine has a dashboard open
    second = spawn.cli("run", script, env={"LIVEFLAME_PORT": f"tcp://127.0.0.1:{first.port}"})
    assert 6160 <= second.port < 6260
    assert (first.status()["pid"], second.status()["pid"]) == (first.pid, second.pid)


@pytest.mark.parametrize("host", ["localhost", "127.0.0.2"])
def test_other_loopback_hosts(spawn, host):
    child = spawn.profiled("input()", options=["--host", host])
    assert child.url == f"http://{host}:{child.port}/"
    assert child.status()["pid"] == child.pid


@pytest.mark.parametrize("host", ["::1", "[::1]"])
def test_ipv6_serves_or_says_why_not(spawn, host):
    child = spawn.profiled("input()", options=["--host", host])
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        assert child.wait() == 1
        assert "cannot listen on [::1]:0 (--host)" in child.stderr
        assert not BANNER.search(child.stderr)
    else:
        assert child.url == f"http://[::1]:{child.port}/"
        assert child.status()["pid"] == child.pid
