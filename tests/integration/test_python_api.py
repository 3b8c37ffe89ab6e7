"""`serve`, `start`, `stop`, `status` and `export`. The assertions run in a child."""

import sys
import textwrap

import pytest

from harness import Api

PRELUDE = """
import json, os, socket, threading, time, liveflame

def sampling():
    return liveflame.status()["sampling"]

def work():
    sum(range(300_000))

def be_seen():
    while b"work (" not in liveflame.export("folded"):
        work()

def refusal(function, *args, **keywords):
    try:
        function(*args, **keywords)
    except ValueError as error:
        return str(error)
    raise AssertionError("not refused")

def port_of(server):
    return int(server.url.rsplit(":", 1)[1].rstrip("/"))
"""


@pytest.fixture
def begin(spawn):
    return lambda source: spawn.plain(PRELUDE + textwrap.dedent(source))


def test_importing_starts_nothing_and_loads_next_to_nothing(spawn):
    child = spawn.plain("""
        import os, sys
        def state():
            return os.listdir("/proc/self/task"), os.listdir("/proc/self/fd")
        modules, before = set(sys.modules), state()
        import liveflame
        assert state() == before
        print(*set(sys.modules) - modules - set(sys.builtin_module_names))
        print(*[name for name in dir(liveflame) if not name.startswith("_")])
    """)
    loaded, public = (line.split() for line in child.finish().splitlines())
    assert {name.split(".")[0] for name in loaded} <= {"liveflame", "__future__"}
    assert "liveflame._native" not in loaded
    functions = "export label operation serve start status stop".split()
    assert public == ["ASGIMiddleware", "WSGIMiddleware", *functions]
    assert child.stderr == ""


def test_sampling_needs_no_server(begin):
    child = begin("""
        assert not sampling() and liveflame.export("folded") == b""
        liveflame.stop()
        liveflame.start(hz=250)
        liveflame.start()
        assert sampling() and liveflame.status()["hz"] == 250
        be_seen()
        liveflame.start(hz=20, native=False)
        assert liveflame.status()["hz"] == 20
        liveflame.stop()
        liveflame.stop()
        assert not sampling() and b"work (" in liveflame.export("folded")
    """)
    child.finish()
    assert child.stderr == ""


def test_the_functions_and_http_see_one_profiler(begin):
    child = begin("""
        server = liveflame.serve(port=0)
        be_seen()
        print(server.url)
        input()
        print(json.dumps([liveflame.status(), liveflame.export("folded").decode()]))
        input()
    """)
    child.expect(child.url)
    child.post("api/v1/stop").ok()
    child.send()
    status, folded = child.read_json()
    assert status.keys() == child.status().keys()
    assert (status["sampling"], status["samples"]) == (False, child.status()["samples"])
    assert folded.encode() == child.get("api/v1/profile", format="folded").body


def test_export_takes_the_parameters_of_a_profile(begin):
    begin("""
        began = time.time()
        liveflame.start()
        be_seen()
        assert json.loads(liveflame.export())["modes"] == ["cpu"]
        profile = json.loads(liveflame.export("json", mode="wall", lines=True, last=None))
        assert (profile["modes"], profile["lines"]) == (["wall"], True)
        for keywords in (
            {"last": 600},
            {"from_": began, "to": time.time() + 1},
            {"from": began},
            {"thread": threading.get_native_id()},
        ):
            assert b"work (" in liveflame.export(format="folded", **keywords), keywords
        assert liveflame.export("folded", thread="nobody") == b""
        assert b"work (" not in liveflame.export("folded", seconds=0.05)
    """).finish()


def test_a_wrong_parameter_is_a_value_error_that_names_it(begin):
    begin("""
        assert "hz must be a whole number from 1 to 1000" in refusal(liveflame.start, hz=0)
        assert "hz" in refusal(liveflame.start, hz=2.5)
        assert "native" in refusal(liveflame.start, native="maybe")
        assert "format" in refusal(liveflame.export, "svg")
        assert "mode" in refusal(liveflame.export, "folded", mode="all")
        assert "colour" in refusal(liveflame.export, colour="red")
        assert "last" in refusal(liveflame.export, last=float("nan"))
        assert refusal(liveflame.export, mode="cpu\\0")
        assert not sampling()
    """).finish()


def test_only_the_last_close_stops_the_sampling_and_the_data_stays(begin):
    child = begin("""
        first = liveflame.serve(port=0)
        with liveflame.serve(port=0, paused=True) as second:
            assert sampling()
            be_seen()
            first.close()
            first.close()
            socket.create_server(("127.0.0.1", port_of(first))).close()
            print(second.url)
            input()
        assert not sampling() and b"work (" in liveflame.export("folded")
        liveflame.start()
        second.close()
        assert sampling()
        liveflame.serve(port=port_of(second)).close()
    """)
    assert Api(child.readline()).status()["sampling"]
    child.send()
    child.finish()


def test_a_server_needs_no_reference(begin):
    child = begin("import gc; liveflame.serve(port=0); gc.collect(); print('ready'); input()")
    child.expect("ready")
    assert child.status()["sampling"]


def test_a_refused_serve_changes_nothing(begin):
    begin("""
        server = liveflame.serve(port=0, hz=30, paused=True)
        try:
            liveflame.serve(port=port_of(server), hz=40)
        except OSError:
            assert not sampling() and liveflame.status()["hz"] == 30
        else:
            raise AssertionError("not refused")
    """).finish()


def test_an_open_server_samples_whatever_other_threads_close(begin):
    begin("""
        def churn():
            for _ in range(20):
                with liveflame.serve(port=0):
                    assert sampling()
        threads = [threading.Thread(target=churn) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert not sampling()
    """).finish()


def test_calls_work_from_an_exit_hook_that_runs_after_ours(begin):
    child = begin("""
        import atexit
        @atexit.register
        def last():
            print(sampling(), b"work (" in liveflame.export("folded"))
            server.close()
        server = liveflame.serve(port=0)
        be_seen()
    """)
    assert child.finish() == "False True\n"


def test_the_address_goes_to_a_replaced_stderr(spawn):
    child = spawn.command(
        sys.executable,
        "-c",
        "import liveflame, sys; sys.stderr = sys.stdout; print(liveflame.serve(port=0).url)",
    )
    banner, url = child.finish().splitlines()
    assert (banner, child.stderr) == (f"liveflame: dashboard at {url}", "")
