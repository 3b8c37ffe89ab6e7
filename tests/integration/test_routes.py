"""Processes, labels, operations, the timeline and source, and the filters that go with them."""

import gzip
import json
import os
import re
from collections import Counter
from functools import partial

import pytest

import exports
from harness import TIMEOUT, function_of, parse_folded, wait_until, weight_under
from shop import PROGRAM, line_of, open_shop, open_stream

pytestmark = pytest.mark.once

NOBODY = 2**31 - 1


@pytest.fixture(scope="module")
def shop(module_spawn):
    return open_shop(module_spawn)


def get(shop, route, **query):
    return shop.get(f"api/v1/{route}", **query).ok().json()


def work_in(stacks):
    return {function_of(frame) for stack in stacks for frame in stack} & {"price", "pack", "ship"}


def slowest_call(shop, name):
    (row,) = (row for row in get(shop, "operations")["operations"] if row["name"] == name)
    return row["slowest"][0]


def test_processes(shop):
    def rows():
        return {row["pid"]: row for row in get(shop, "processes")["processes"]}

    wait_until(lambda: not rows()[shop.ended]["alive"])
    facts = {
        pid: (r["parent"], r["alive"], r["owner"], not r["ended"]) for pid, r in rows().items()
    }
    assert facts == {
        shop.pid: (os.getpid(), True, True, True),
        shop.worker: (shop.pid, True, False, True),
        shop.ended: (shop.pid, False, False, False),
    }


def test_the_processes_divide_the_profile(shop):
    parts = {pid: shop.folded(pid=pid) for pid in (shop.pid, shop.worker, shop.ended)}
    assert list(map(work_in, parts.values())) == [{"price"}, {"pack"}, {"ship"}]
    assert sum(map(Counter, parts.values()), Counter()) == shop.folded()


@pytest.mark.parametrize("route", ["threads", "lanes", "tasks", "findings"])
def test_a_list_keeps_one_process(shop, route):
    def pids(**query):
        return {row["pid"] for row in get(shop, route, **query)[route]}

    # A reply does without a worker that is too slow to answer.
    wait_until(lambda: pids() >= {shop.pid, shop.worker})
    for pid in (shop.pid, shop.worker):
        assert wait_until(partial(pids, pid=pid)) == {pid}
    assert pids(pid=NOBODY) == set()


def test_a_process_that_has_ended_is_in_every_format(shop):
    for name in ["json", "folded", "pprof", "speedscope", "html", "text"]:
        body = shop.get("api/v1/profile", format=name, pid=shop.ended).ok().body
        assert b"ship" in (gzip.decompress(body) if name == "pprof" else body), name
    saved = shop.profile(mode="all", pid=shop.ended)
    assert [row["pid"] for row in saved["processes"]] == [shop.ended]
    assert saved["current"] == {"threads": [], "tasks": {"total": 0, "omitted": 0, "groups": []}}
    assert shop.profile(mode="all", pid=NOBODY)["samples"] == []


@pytest.mark.parametrize(
    ("label", "work"),
    [
        ("tenant:acme:eu", {"price"}),
        ("tenant:globex", {"pack"}),
        ("operation:pack", {"pack"}),
        ("tenant:acme", set()),
        ("tenant:", set()),
    ],
)
def test_the_label_filter(shop, label, work):
    assert work_in(shop.folded(label=label)) == work


def test_the_stream_takes_the_filters(shop):
    for query in [{"pid": shop.worker}, {"label": "tenant:acme:eu"}]:
        with open_stream(shop, **query) as stream:
            snapshot = json.loads(stream.recv(TIMEOUT))
        total = sum(weight for _, weight in snapshot["weights"])
        assert total == sum(shop.folded(**query).values()) > 0
        pids = {row["pid"] for row in snapshot["threads"] + snapshot["findings"]["rows"]}
        assert pids == ({shop.worker} if "pid" in query else {shop.pid, shop.worker})


def test_a_call_has_a_profile_of_its_own(shop):
    call = slowest_call(shop, "pack")
    assert (call["pid"], call["ongoing"]) == (shop.worker, False)
    stacks = shop.folded(operation_id=call["id"])
    assert work_in(stacks) == {"pack"}
    assert weight_under(stacks, "pack") == weight_under(shop.folded(), "pack")
    assert shop.folded(operation_id=call["id"], pid=shop.pid) == {}
    for name, read in [
        ("pprof", exports.read_pprof),
        ("speedscope", exports.read_speedscope),
        ("html", lambda page: exports.read_json(exports.profile_in(page), "cpu")),
    ]:
        body = shop.get("api/v1/profile", format=name, operation_id=call["id"]).ok().body
        assert weight_under(read(body), "pack") == weight_under(stacks, "pack"), name
    rows = get(shop, "operations", pid=shop.worker)["operations"]
    assert [row["name"] for row in rows] == ["pack"]


def test_the_timeline_agrees_with_the_profile(shop):
    for query in [{}, {"pid": shop.worker}, {"points": 1}]:
        timeline = get(shop, "timeline", **query)
        columns = len(timeline["edges"]) - 1
        assert 1 <= columns <= query.pop("points", 300)
        assert {len(series) for series in timeline["series"].values()} == {columns}
        cpu = sum(shop.folded(**query).values())
        assert sum(timeline["series"]["cpu"]) * 1e6 == pytest.approx(cpu, abs=1)


def test_mode_all_holds_what_the_other_routes_tell(shop):
    saved = shop.profile(mode="all")
    assert saved["findings"] == get(shop, "findings")["findings"]
    assert saved["operations"] == get(shop, "operations")["operations"]
    assert {row["pid"] for row in saved["processes"]} == {shop.pid, shop.worker, shop.ended}
    assert {row["pid"] for row in saved["current"]["threads"]} == {shop.pid, shop.worker}
    wait_until(lambda: shop.profile(mode="all")["current"]["tasks"]["total"] == 2)
    for mode in ["cpu", "wall", "gil", "tasks"]:
        assert sum(row[mode] for row in saved["samples"]) == sum(shop.folded(mode=mode).values())
    acme = saved["labels"].index({"operation": "checkout", "tenant": "acme:eu"})
    cpu = sum(row["cpu"] for row in saved["samples"] if row["labels"] == acme)
    assert cpu == sum(shop.folded(label="tenant:acme:eu").values())


@pytest.mark.parametrize("window", [{"to": 5}, {"from": 1e11}])
def test_a_window_outside_the_history_holds_nothing(shop, window):
    saved = shop.profile(mode="all", **window)
    assert (saved["samples"], saved["operations"], saved["timeline"]["series"]["cpu"]) == (
        [],
        [],
        [],
    )


def test_source_weighs_lines_as_the_profile_does(shop):
    source = get(shop, "source", file=shop.file, pid=shop.pid)
    assert (source["text"], source["note"]) == (PROGRAM.splitlines(), None)
    stacks = shop.folded(lines="true", pid=shop.pid)
    assert source["total"] == sum(stacks.values())
    assert line_of("def price():") + 1 in {row["line"] for row in source["lines"]}
    for row in source["lines"]:
        place = f"({shop.file}:{row['line']})"
        under = [weight for stack, weight in stacks.items() if any(place in f for f in stack)]
        assert row["total"] == sum(under)


def test_source_is_only_of_python_files_that_were_sampled(spawn, tmp_path):
    for name in ["plain.py", "unsampled.py", "edited.py"]:
        (tmp_path / name).write_text("wait()\n")
    (tmp_path / "settings.env").write_text("KEY=1\n")
    (tmp_path / "link.py").symlink_to("settings.env")
    os.mkfifo(tmp_path / "pipe.py")
    names = ["plain.py", "edited.py", "settings.env", "link.py", "pipe.py", "gone.py"]
    child = spawn.profiled(
        """
        import sys, threading
        for name in sys.argv[1:]:
            space = {"wait": threading.Event().wait}
            code = compile("wait()", name, "exec")
            threading.Thread(target=exec, args=[code, space], daemon=True).start()
        input()
        """,
        *names,
    )
    wait_until(lambda: set(names) <= {f["file"] for f in child.profile(mode="wall")["frames"]})
    os.utime(tmp_path / "edited.py", (2**32, 2**32))
    replies = {name: get(child, "source", file=name, mode="wall") for name in names}
    assert {name: r["note"] or (r["text"], r["changed"]) for name, r in replies.items()} == {
        "plain.py": (["wait()"], False),
        "edited.py": (["wait()"], True),
        "settings.env": "The file is not Python source, so it is not shown.",
        "link.py": "The file is not Python source, so it is not shown.",
        "pipe.py": "It is not a regular file.",
        "gone.py": replies["gone.py"]["note"],
    }
    assert "not on disk" in replies["gone.py"]["note"]
    assert all(reply["lines"][0]["total"] for reply in replies.values())
    for name in ["unsampled.py", "./plain.py", str(tmp_path / "plain.py")]:
        assert child.get("api/v1/source", file=name).status == 404


def test_metrics_count_findings_by_kind(shop):
    reply = shop.get("metrics").ok()
    assert reply.headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
    values = dict(re.findall(r"^liveflame_(.+) (\S+)$", reply.body.decode(), re.MULTILINE))
    kinds = Counter(finding["kind"] for finding in get(shop, "findings")["findings"])
    assert kinds["slow_operation"] == 2
    for kind in ["loop_blocked", "gil_held", "deadlock", "stuck", "slow_operation"]:
        assert int(values[f'findings_total{{kind="{kind}"}}']) == kinds[kind]
    assert (values["sampling"], values["processes"]) == ("0", "2")
    assert int(values["samples_total"]) == shop.status()["samples"]


def test_exports_have_names_for_saving(shop):
    for name, header in [
        ("pprof", r'attachment; filename="program1-wall-\d{8}T\d{6}Z\.pb\.gz"'),
        ("html", r'attachment; filename="program1-all-\w+\.html"'),
        ("folded", r'inline; filename="program1-wall-\w+\.folded"'),
    ]:
        reply = shop.get("api/v1/profile", format=name, mode="wall").ok()
        assert re.fullmatch(header, reply.headers["Content-Disposition"])


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("api/v1/profile?pid=0", 400, "pid must be a whole number from 1"),
        ("api/v1/profile?label=acme", 400, "label must be KEY:VALUE"),
        ("api/v1/profile?label=:acme", 400, "label must be KEY:VALUE"),
        ("api/v1/profile?operation_id=1&last=5", 400, "operation_id and last cannot"),
        ("api/v1/profile?operation_id=1", 404, "no call with the operation_id 1"),
        ("api/v1/profile?format=pprof&mode=all", 400, "contention, alloc or heap, not"),
        ("api/v1/profile?width=80", 400, "width needs format=text"),
        ("api/v1/profile?format=text&width=39", 400, "width must be a whole number from 40"),
        ("api/v1/source", 400, "file must be the file of a sampled frame"),
        ("api/v1/source?file=a.py&mode=all", 400, "mode must be"),
        ("api/v1/timeline?points=0", 400, "points must be a whole number from 1"),
        ("api/v1/processes?pid=1", 400, "this route takes none"),
        ("debug/pprof/profile?seconds=0", 400, "seconds must be a number of seconds above 0"),
        ("debug/pprof/threadcreate", 404, "liveflame has /debug/pprof/profile, heap, allocs"),
        ("debug/pprof/goroutine?debug=2", 400, "debug must be 0"),
        ("api/v1/profile?trace_id=abc", 400, "trace_id must be 32 hexadecimal digits"),
        (f"api/v1/profile?trace_id={'0' * 32}", 400, "that are not all 0"),
        (f"api/v1/profile?trace_id={'a' * 32}&seconds=1", 400, "trace_id and seconds cannot"),
        (f"api/v1/profile?trace_id={'A' * 32}", 404, f"{'a' * 32} is no longer kept"),
        ("api/v1/profile?by=thread", 400, "by must be operation"),
        ("api/v1/profile?mode=heap&state=running", 400, "state cannot be used with mode=heap"),
    ],
)
def test_an_error_names_its_cause(shop, path, status, cause):
    reply = shop.get(path)
    assert reply.status == status
    if path.startswith("debug/"):
        assert (reply.headers["X-Go-Pprof"], reply.headers.get_content_type()) == (
            "1",
            "text/plain",
        )
        assert cause in reply.body.decode()
    else:
        assert cause in reply.json()["error"]["message"]


def test_gos_routes_sample_for_a_stopped_profiler(spawn):
    child = spawn.profiled("print('ready'); input()", options=["--paused"])
    child.expect("ready")

    def wall():
        return parse_folded(child.get("debug/fgprof", seconds=0.1, format="folded").ok().body)

    wait_until(lambda: weight_under(wall(), "<module>"))
    for path, kind in [("debug/fgprof", b"wall"), ("debug/pprof/profile", b"cpu")]:
        reply = child.get(path, seconds=0.01).ok()
        assert reply.headers["Content-Type"] == "application/octet-stream"
        assert kind in gzip.decompress(reply.body)
    assert not child.status()["sampling"]
