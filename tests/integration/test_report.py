"""What `report` and `dump` lead with: on made-up profiles, and on real runs."""

import json
import socket

import pytest

from harness import wait_until
from liveflame._terminal.target import Saved
from terminal import VERSION_1, flat, made_up, newest, output, refusal, section

pytestmark = pytest.mark.once

CALLS = {"GET /books": 100, "GET /about": 100}


def report(profile, **query):
    content = json.dumps(profile).encode()
    return Saved("p", content).profile({"format": "text", "width": "200", **query}).decode()


def names(text, heading):
    return [line[21:] for line in section(text, heading)[1:]]


def shop(samples, calls=CALLS, **fields):
    """Of all modes, ten seconds long, with every sample running."""
    profile = made_up(samples, calls, to=10, lines=True, **fields)
    profile["modes"] = ["cpu", "wall", "gil", "tasks", "nested_tasks"]
    for sample in profile["samples"]:
        sample.update(state="running", wall=sample["cpu"], gil=0, tasks=0, nested_tasks=0)
    return profile


def as_context(profile, **kinds):
    for frame in profile["frames"]:
        if frame["function"] in kinds:
            frame.update(context=kinds[frame["function"]], line=2, first_line=0)
    return profile


def test_operations_lead_with_their_classes_templates_packages_and_queries():
    samples = {
        "GET /books:SERVE;BookSerializer;FETCH": 500,
        "GET /books:SERVE;ROUTE": 100,
        "GET /about:SERVE;blurb;RENDER": 200,
        "DJANGO;SETUP": 900,
    }
    profile = as_context(shop(samples), BookSerializer="class", blurb="template", DJANGO="import")
    query = {"text": "SELECT a FROM author WHERE id = ?", "count": 5000, "seconds": 2}
    profile["operations"][0]["queries"] = [query]
    text = report(profile)
    assert [name.strip() for name in names(text, "Where the wall time of operations")] == [
        "GET /books, 100% of it on a CPU",
        "class BookSerializer (shop.py:2)",
        "in lib",
        "query, 50 a call:",
        query["text"],
        "GET /about, 100% of it on a CPU",
        "template blurb:2",
    ]
    assert names(text, "Your lines")[2:] == [
        "under no line of yours",
        "  in lib, for GET /books",
        "start-up, which the other sections leave out",
    ]
    assert "SETUP" not in text and names(text, "Imports") == ["DJANGO"]


def test_time_waiting_for_a_cpu_is_told_by_line():
    profile = shop({"main;handler": 100}, None)
    profile["samples"][0]["wall"] *= 2
    (row,) = section(report(profile), "Time waiting for a CPU")[1:]
    assert row.split()[:4] == ["1.00", "s", "50%", "handler"]


def test_calls_too_brief_to_read_are_named_by_their_caller():
    profile = shop({"main;save;DUMPS;[truncated]": 100}, None)
    profile["frames"][-1].update(file="", line=0, first_line=0, own=False)
    assert "save (shop.py:1), in DUMPS (lib.py:1)" in flat(report(profile))


def test_a_filtered_report_says_so_and_keeps_to_it():
    profile = shop({"GET /books:books": 500, "GET /about:about": 200})
    finding = {"pid": 1, "thread": 1, "start": 1, "seconds": 6, "ongoing": True, "stack": []}
    profile["findings"] = [
        {**finding, "id": n, "kind": "slow_operation", "operation": name, "summary": name}
        for n, name in enumerate(CALLS, 1)
    ]
    text = report(profile, label="operation:GET /about")
    assert "Filtered: only label=operation:GET /about." in text and "books" not in text
    assert section(text, "Findings")[1:] == ["    GET /about", "  Outside the filter: 1."]
    text = report(profile, label="operation:GET /abut")
    assert "Nothing matches" in text and "operation:GET /books, operation:GET /about" in text


def test_dump_puts_a_hang_and_a_death_before_a_flood(spawn):
    saved = json.loads(VERSION_1.read_bytes())
    like = {"pid": 42, "thread": 0, "start": saved["to"] - 9, "ongoing": True, "stack": []}
    flood = [("slow_operation", {"seconds": 9, "group": f"{n // 2 + 1:x}"}) for n in range(20)]
    others = [
        ("cpu_starved", {"seconds": 9}),
        ("task_leak", {"seconds": 1, "count": 30}),
        ("worker_died", {"seconds": 0, "ongoing": False, "resident_bytes": 0}),
        ("stuck", {"seconds": 5}),
    ]
    saved["findings"] = [
        {**like, "id": n, "kind": kind, "summary": ".", **fields}
        for n, (kind, fields) in enumerate(flood + others, 1)
    ]
    (spawn.directory / "p.json").write_text(json.dumps(saved))
    titles = section(output(spawn, "dump", "p.json"), "Findings")[:-1:2]
    kinds = ["stuck", "worker_died", "slow_operation", "task_leak", "cpu_starved"]
    assert [title.split(",")[0].strip() for title in titles] == kinds
    assert titles[2].endswith("and 1 more like it")


def replica(number, slow=False):
    calls = 100 + 40 * number  # an uneven load is no difference
    samples = {
        "GET /books:main;render": 2 * calls,
        "GET /books:main;query": calls * (5 if slow else 1),
    }
    return json.dumps(shop(samples, {"GET /books": calls}, pid=100 + number))


def test_one_report_over_ten_replicas_names_the_slow_one_and_its_function(spawn):
    files = [f"web-{number}.json" for number in range(10)]
    for number, name in enumerate(files):
        (spawn.directory / name).write_text(replica(number, slow=number == 6))
    (spawn.directory / "damaged.json").write_text("{")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        absent = f"127.0.0.1:{deaf.getsockname()[1]}"
        text = output(spawn, "report", *files, absent, "damaged.json")
        assert "none of the 2 targets" in refusal(spawn, "report", absent, "missing.json")
    assert flat(" ".join(section(text, "What differs among 10 replicas"))) == (
        "'web-6.json' (pid 106) query (shop.py:1) has 50.0 ms of wall time in a call of "
        "GET /books, against 10.0 ms in the others."
    )
    left_out = flat(" ".join(section(text, "Left out")))
    assert absent in left_out and "damaged.json" in left_out
    assert section(text, "Operations")[1].split()[0] == "2800"
    assert output(spawn, "report", *files[:6]).startswith("No function stands out")


def test_a_longer_wait_stands_out_on_a_machine_that_is_short_of_cpu(spawn):
    files = [f"web-{number}.json" for number in range(3)]
    for name, waits in zip(files, (30, 30, 180)):
        samples = {"GET /books:main;render": 3, "GET /books:main;query": waits}
        profile = shop(samples, {"GET /books": 30})
        render, query = profile["samples"]
        render["wall"] *= 20
        query.update(state="io_wait", cpu=0)
        (spawn.directory / name).write_text(json.dumps(profile))
    (_, line) = section(output(spawn, "report", *files, "--width=200"), "What differs")
    assert line.split()[:5] == ["query", "(shop.py:1)", "has", "60.0", "ms"]


def test_a_shared_folder_gives_the_runs_that_overlap_the_newest(spawn):
    folder = spawn.directory / "records"
    folder.mkdir()
    # The minute of each file, its run, and that run's age in seconds. Run 0 ended before 3 began.
    for minute, run, age in [(10, 0, 600), (28, 1, 500), (29, 1, 560), (29, 2, 900), (30, 3, 600)]:
        name = f"liveflame-20270101T00{minute}00.000Z-{100 + run}-{run:08x}-{age}s.json"
        (folder / name).write_text(replica(run, slow=(minute, run) == (29, 1)))
    text = output(spawn, "report", folder, "--width=200")
    assert "(pid 101)" in section(text, "What differs among 3 replicas")[0]
    assert output(spawn, "report", folder, "--pid=102").startswith("shop (pid 102,")


def test_start_stop_and_detach_and_no_data_is_not_all_clear(spawn):
    child = spawn.profiled("print('ready'); input()", options=["--paused"])
    child.expect("ready")
    text = output(spawn, "dump")
    assert "No findings" not in text and "Sampling is stopped" in text
    assert "at 50 Hz" in output(spawn, "start", "--hz=50", "--heap=off")
    status = child.status()
    assert (status["sampling"], status["hz"], status["heap"]) == (True, 50, False)
    assert f"those that exist: {child.pid}" in refusal(spawn, "dump", "--pid=1")
    assert "Filtered: only pid" in output(spawn, "report", child.pid, child.url, "--pid", child.pid)
    assert "Stopped" in output(spawn, "stop", child.pid) and not child.status()["sampling"]
    assert "is a file" in refusal(spawn, "stop", VERSION_1, status=2)
    assert output(spawn, "detach") == f"Detached from process {child.pid}.\n"
    assert "no dashboard" in refusal(spawn, "dump")
    child.send()
    child.finish()


def test_dump_tells_of_a_lone_process_that_was_killed_and_what_held_its_memory(spawn):
    program = """
        import liveflame
        def remember():
            return [b"x" * (1 << 20) for _ in range(64)]
        with liveflame.operation("resize"):
            kept = remember()
            input()
    """
    folder = spawn.directory / "records"
    child = spawn.profiled(program, options=["--record-dir", folder])

    def holds_it():
        saved = newest(folder) or {"samples": []}
        held = sum(each.get("heap", 0) for each in saved["samples"])
        return held > 60 << 20 and saved["processes"][0]["operation"]

    wait_until(holds_it)
    assert "died" not in output(spawn, "dump", folder)
    child.close()
    text = output(spawn, "dump", folder)
    assert "in operation resize" in flat(" ".join(section(text, "The process died")))
    assert "No findings" not in text
    assert "remember" in " ".join(section(text, f"Memory of process {child.pid}"))
