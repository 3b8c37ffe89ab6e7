"""What `report` and `diff` make of profiles that are filtered, mixed, empty or all library."""

import json

import pytest

from liveflame._terminal.target import Saved, combine, diff
from terminal import VERSION_1, flat, made_up, section

pytestmark = pytest.mark.once

TEXT = {"format": "text", "width": "200"}


def saved(name, profile):
    return Saved(name, json.dumps(profile).encode())


def of_heap(mebibytes, **fields):
    profile = made_up({"main;cache": 0}, **{"modes": ["heap"], **fields})
    profile["samples"][0]["heap"] = mebibytes << 20
    return profile


def of_all_modes(samples, calls=None, **modules):
    """Each sample runs, and holds a byte for each microsecond. `modules` is by function."""
    profile = made_up(samples, calls, to=10, lines=True, modes=["cpu", "wall", "heap"])
    for sample in profile["samples"]:
        sample.update(state="running", wall=sample["cpu"], heap=sample["cpu"])
    for frame in profile["frames"]:
        if module := modules.get(frame["function"]):
            root = "/lib" if module in ("asyncio.locks", "json", "threading") else "/site-packages"
            frame.update(module=module, file=f"{root}/{module.replace('.', '/')}.py")
    return profile


def rows_of(profile, heading):
    return [row[21:] for row in section(saved("p", profile).profile(TEXT).decode(), heading)[1:]]


def test_live_memory_is_told_whole_and_with_what_imports_hold():
    samples = {"SERVE;IMPORT;SETUP": 80, "GET /:SERVE;cache": 20}
    profile = of_all_modes(samples, {"GET /": 1}, SERVE="gunicorn", SETUP="django")
    profile["frames"][1].update(context="import", file="")
    assert rows_of(profile, "Live memory") == [
        "cache (shop.py:1)",
        "under no line of yours",
        "  in django",
    ]


def test_a_line_that_only_enters_a_framework_is_divided_by_package():
    samples = {"SERVE;main;RUN": 40, "SERVE;main;RUN;PLOT": 35, "SERVE;main;DUMP": 25}
    profile = of_all_modes(samples, SERVE="gunicorn", RUN="django", PLOT="numpy", DUMP="json")
    packages = ["  in django", "  in numpy", "  in json"]
    assert rows_of(profile, "Your lines") == ["main (shop.py:1)", *packages]


def test_a_wait_is_named_by_the_library_that_waits():
    samples = {"main;me;CHECK_OUT;GET;WAIT": 300, "main;join;WAIT": 100}
    modules = {"CHECK_OUT": "sqlalchemy.pool", "GET": "sqlalchemy.util.queue", "WAIT": "threading"}
    profile = of_all_modes(samples, **modules)
    for sample in profile["samples"]:
        sample.update(state="lock_wait", cpu=0)
    assert rows_of(profile, "Where your lines wait") == [
        "me (shop.py:1), for a lock in CHECK_OUT (sqlalchemy/pool.py:1)",
        "join (shop.py:1), for a lock in WAIT (threading.py:1)",
    ]


def test_a_package_in_which_an_operation_waits_names_its_function():
    samples = {"GET /:SERVE;LIMIT;WAIT;SLEEP": 300, "GET /:SERVE": 1, "main": 1}
    modules = {"SERVE": "fastapi", "LIMIT": "anyio.x", "WAIT": "anyio.x", "SLEEP": "asyncio.locks"}
    profile = of_all_modes(samples, {"GET /": 1}, **modules)
    profile["frames"][2]["function"] = "Event.wait"
    profile["samples"][0].update(state="lock_wait", cpu=0)
    assert rows_of(profile, "Where the wall time")[1] == "  in anyio: LIMIT (anyio/x.py:1)"


def test_a_steady_function_is_divided_by_the_calls_of_its_own_operation():
    run = saved("a", made_up({"rare:small": 1000, "busy:large": 4000}, {"rare": 10, "busy": 400}))
    source = run.source({**TEXT, "mode": "cpu"})
    rows = section(diff(source, source), "Within sampling error")[1:]
    figures = {row.split()[-2]: " ".join(row.split()[-4:-2]) for row in rows}
    assert figures == {"small": "1.00 s/call", "large": "100 ms/call"}


def test_diff_needs_to_know_how_finely_both_runs_were_sampled():
    runs = saved("a", of_heap(10, bytes_per_sample=1 << 18)), saved("b", of_heap(11))
    with pytest.raises(OSError, match="b does not say how finely"):
        diff(*(run.source({**TEXT, "mode": "heap"}) for run in runs))


def test_a_process_does_not_get_the_operation_and_memory_of_one_that_is_filtered_out():
    profile = json.loads(VERSION_1.read_bytes())
    profile["processes"][0].update(operation="GET /cart", memory={"rss": 4096, "kinds": []})
    profile["processes"][1].update(alive=True, ended=None)
    (process,) = saved("p", profile).whole({"pid": "43"})["processes"]
    assert process["operation"] is None and "memory" not in process


@pytest.mark.parametrize("name", ["folded", "pprof", "speedscope"])
def test_files_of_different_modes_are_not_added_up(name):
    files = saved("a", made_up({"main": 5}, modes=["cpu"])), saved("b", of_heap(1))
    with pytest.raises(ValueError, match="a has cpu and b has heap"):
        combine([file.source({"format": name}) for file in files])
    content, left_out = combine([file.source({"format": name, "mode": "heap"}) for file in files])
    assert content and [line.partition(":")[0] for line in left_out] == ["a holds only cpu time"]


def test_replicas_that_hold_one_mode_are_compared_in_it():
    files = [saved(f"{n}", of_heap(n, bytes_per_sample=1 << 18)) for n in (40, 41, 400)]
    text = combine([file.source(TEXT) for file in files])[0].decode()
    assert "has 400 MiB of live memory, against 40.0 MiB" in flat(text)


def test_a_report_gives_the_version_and_the_tags():
    identity = {"service": "shop", "liveflame_version": "1.2", "tags": {"zone": "a", "env": "b"}}
    text = saved("p", made_up({"main": 5}, **identity)).profile(TEXT).decode()
    assert "\n  Profiled by liveflame 1.2. Tags: zone=a, env=b.\n" in text


def test_an_empty_report_says_that_sampling_is_stopped(spawn):
    child = spawn.profiled('print("ready"); input()', options=["--paused"])
    child.expect("ready")
    cause = "Sampling was stopped, and liveflame start turns it on."
    assert cause in flat(child.get("api/v1/profile", format="text").ok().body.decode())
    child.post("api/v1/start").ok()
    assert cause not in flat(child.get("api/v1/profile", format="text").ok().body.decode())


def test_a_whole_profile_divides_memory_as_the_route_for_memory_does(spawn):
    child = spawn.profiled("""
        import ctypes
        libc = ctypes.CDLL(None)
        libc.malloc.restype = ctypes.c_void_p
        blocks = [ctypes.memset(libc.malloc(8000), 1, 8000) for _ in range(8000)]
        for block in blocks[::2]:
            libc.free(ctypes.c_void_p(block))
        print("ready"); input()
    """)
    child.expect("ready")
    (process,) = child.get("api/v1/profile", mode="all").ok().json()["processes"]
    kinds = {kind["name"]: kind["bytes"] for kind in process["memory"]["kinds"]}
    assert kinds["malloc_free"] > 16 << 20
