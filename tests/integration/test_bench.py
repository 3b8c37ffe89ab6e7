"""The benchmark's judges, readers and report, without the peers."""

import gzip
import importlib
import re
import time

import pytest

from harness import ROOT, wait_until, weight_under

pytestmark = pytest.mark.once


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests/bench")
    return importlib.import_module


def test_a_stack_that_never_existed_is_counted(bench):
    judges = bench("judges")
    seen = judges.Seen()
    for stack in ("main drive", "main drive a1 a2", "drive b1 [gc]", "main idle"):
        seen.add(stack.split(), 1, 10)
    for stack in ("drive a1 b2", "drive a2", "main a1", "drive a1 a1"):
        seen.add(stack.split(), 1, 1)
    assert judges.count_false_stacks(seen) == (4, 34)
    assert judges.share_error({"a": 6, "b": 4}, {"a": 0.75, "b": 0.25}) == pytest.approx(15)


def test_the_pprof_reader_agrees_with_the_folded_export(bench, spawn):
    child = spawn.profiled("def spin():\n    while True: pass\nspin()")
    wait_until(lambda: weight_under(child.folded(), "spin"))
    child.post("api/v1/stop").ok()
    body = child.get("api/v1/profile", format="pprof").ok().body
    read = bench("pprof").read
    assert read(body, "cpu").weight("spin") == 1000 * weight_under(child.folded(), "spin")
    with pytest.raises(ValueError, match="cut short"):
        read(gzip.decompress(body) + b"\x12\x7f", "cpu")


def test_a_peers_untidy_lines_are_passed_over(bench, tmp_path):
    output = tmp_path / "folded"
    output.write_bytes(b"main (a.py);work (a.py) 7\n 2\nmain (a.py);ju\nnk\xff (a.py) 1\nmain x\n")
    seen = bench("tools").PySpy("py-spy").read_output(output)
    assert (seen.samples("work"), seen.samples()) == (7, 10)


def test_no_figure_outlasts_its_run(bench, tmp_path):
    pages = [tmp_path / page.name for page in bench("report").PAGES]
    for copy, page in zip(pages, bench("report").PAGES):
        copy.write_text(page.read_text())
    bench("report").publish(bench("results").Results(tmp_path / "none.json"), *pages)
    assert not re.search(r"\d\.\d+%|\| \d+\.\d", pages[0].read_text())


def test_a_run_that_hangs_is_ended(bench, tmp_path):
    rig = bench("rig").Rig(tmp_path, 1)
    with pytest.raises(TimeoutError, match="not done after"), rig.spawner(0.2) as spawn:
        spawn.command("cat").readline()


def test_a_failing_peer_is_reported_and_a_winning_one_is_named(bench, tmp_path, monkeypatch):
    def run_trial(rig, case, tool):
        if tool.name == "austin":
            raise OSError("no such program")
        cost = {"liveflame": 0.01, "liveflame-3.15": 0.01, "ddtrace": 0.005}.get(tool.name, 0.05)
        same = dict.fromkeys(("speed", "seconds", "program", "memory", "samples"), 1)
        return {**same, "threads": cost, "handlers": 0, "signals": 0, "held_up": 0}

    monkeypatch.setattr(bench("schedule"), "run_trial", run_trial)
    results = bench("results").Results(tmp_path / "results.json")
    rig, tools = bench("rig").Rig(tmp_path, 1), bench("tools").TOOLS
    schedule = bench("schedule").Schedule(rig, results, tools, time.monotonic() + 1000)
    schedule.run(bench("cases").CASES[:1], [], rounds=2)
    assert not schedule.has_failed

    page = tmp_path / "performance.md"
    page.write_text(bench("report").PAGES[1].read_text())
    bench("report").publish(bench("results").Results(results.path), page)
    text = page.read_text()
    assert "`pool-1/austin` failed 2 of 2 times: `OSError: no such program`" in text
    assert "which is 2.00 of `ddtrace`'s (no figure for austin) | **missed**" in text
    assert "| Own CPU, % | 1 thread | `ddtrace`, 0.50 against 1.0 |  |" in text
    assert "<circle" in page.with_suffix(".svg").read_text()
