"""`liveflame diff`: on made-up samples, whose truth is known, and on real runs."""

import json
import random
import re

import pytest

from liveflame._terminal.target import Saved, diff
from terminal import VERSION_1, flat, made_up, output, section

pytestmark = pytest.mark.once

NONE = "No function changed beyond sampling error\n"
SHOP = {"main;parse": 4000, "main;render": 4000, "main;store": 3000, "main;log": 1000}


def compare(before, after, columns=200, mode="cpu"):
    query = {"format": "text", "mode": mode, "width": str(columns)}
    runs = (("a", before), ("b", after))
    return diff(*(Saved(name, json.dumps(run).encode()).source(query) for name, run in runs))


def named(text, heading):
    return [re.search(r"(\S+) \(", row).group(1) for row in section(text, heading)[1:]]


def changes(before, after):
    text = compare(before, after)
    return named(text, "Slower"), named(text, "Faster")


def scaled(samples, factor):
    return {stack: count * factor for stack, count in samples.items()}


@pytest.mark.slow
def test_equal_code_is_seldom_reported_and_a_fifth_more_nearly_always():
    noise = random.Random(7)
    small = {f"main;small{n}": 3 * n for n in range(30)}
    before, slower = {**SHOP, **small}, {**SHOP, **small, "main;parse": 4800}
    alarms = found = 0
    for _ in range(50):
        first, speed = made_up(before, noise=noise), noise.uniform(0.7, 1.5)
        alarms += changes(first, made_up(scaled(before, speed), noise=noise)) != ([], [])
        found += changes(first, made_up(scaled(slower, speed), noise=noise)) == (["parse"], [])
    assert alarms <= 1 and found >= 48


def test_system_calls_are_judged_by_the_few_samples_that_they_get():
    """At 1000 Hz they are still sampled on the tick, so these 300 ms are 75 samples, not 200."""
    fine = {"hz": 1000, "tick_hz": 250, "cpu_per_sample": 0.0015}
    work = {"main;parse": 400, "main;render": 400, "main;store": 400, "main;read": 30}
    before = made_up(work, **fine)
    assert changes(before, made_up({**work, "main;read": 44}, **fine)) == ([], [])
    assert changes(before, made_up({**work, "main;read": 60}, **fine)) == (["read"], [])
    assert changes(before, made_up({**work, "main;parse": 480}, **fine)) == (["parse"], [])

    for run in (before, after := made_up({**work, "main;parse": 460}, **fine)):
        assert "worth 8," in compare(run, run)
        run["filters"] = {"thread": "main"}
    assert "worth 3,075 samples" in compare(before, after)


@pytest.mark.parametrize(
    ("before", "changed", "expected"),
    [
        ({"a;burn": 4000, "b;burn": 4000, "c;burn": 4000}, {"a;burn": 4800}, (["a"], [])),
        (
            {"a;burn": 3000, "b;burn": 3000, **SHOP},
            {"a;burn": 3900, "b;burn": 3900},
            (["burn"], []),
        ),
        ({"main;a;LOADS": 5000, **SHOP}, {"main;a;LOADS": 6000}, (["a"], [])),
        ({"main;a;<listcomp>": 5000, **SHOP}, {"main;a;<listcomp>": 6000}, (["a"], [])),
        ({"main;heavy": 90_000, **SHOP}, {"main;heavy": 108_000}, (["heavy"], [])),
        ({"a": 5000, "b": 5000}, {"a": 6000}, (["a"], [])),
        ({"a": 5000, "b": 5000}, {"b": 4000}, ([], ["b"])),
        ({"a": 5000, "b": 5000}, {"a": 5450, "b": 4550}, (["a"], [])),
        (SHOP, {"main;parse": 6000, "main;store": 2000}, (["parse"], ["store"])),
        (SHOP, {"main;audit": 200, "main;log": 0}, (["audit"], ["log"])),
        ({"a;b;a;b": 4000, "c": 4000, "d": 4000}, {"a;b;a;b": 6000}, (["b"], [])),
    ],
    ids="caller helper library inline heavy pair faster fixed both new recursive".split(),
)
def test_a_change_is_laid_at_one_door(before, changed, expected):
    assert changes(made_up(before), made_up({**before, **changed})) == expected


def test_a_function_is_followed_to_another_module():
    after = made_up({**SHOP, "main;parse": 4800}, module="app.views")
    (row,) = section(compare(made_up(SHOP), after), "Slower")[1:]
    assert row.split()[0] == "+20%" and row.endswith("parse (app/views.py:1), under main")


def test_methods_of_one_name_are_told_apart_by_their_lines():
    runs = [made_up({**SHOP, "main;parse": count}) for count in (4000, 4800)]
    for run in runs:
        for line, frame in enumerate(run["frames"][1:3], 10):
            frame.update(function="save", line=line, first_line=line)
    (row,) = section(compare(*runs), "Slower")[1:]
    assert row.split()[0] == "+20%" and row.endswith("save (shop.py:10), under main")


def test_a_renamed_script_or_caller_is_no_change():
    def script(name, entry, parse):
        samples = {stack.replace("main", f"<module>;{entry}"): n for stack, n in SHOP.items()}
        samples.update({f"<module>;{entry};parse": parse, "<module>": 300, "STARTUP": 300})
        return made_up(samples, module=name)

    assert changes(script("old", "main", 4000), script("new", "start", 4000)) == ([], [])
    assert changes(script("old", "main", 4000), script("new", "start", 4800)) == (["parse"], [])


def test_a_slower_machine_is_told_apart_from_slower_code():
    text = compare(made_up(SHOP), made_up(scaled(SHOP, 1.3)))
    assert text.startswith(NONE) and "Time changed by +30% throughout" in text


def test_a_lone_function_is_named_though_nothing_can_vouch_for_the_machine():
    text = compare(*(made_up({"job:work": count}, {"job": 1000}) for count in (4000, 4800)))
    assert "Time a call changed by +20% throughout" in text
    assert "in work (shop.py:1), which went from 40.0 ms to 48.0 ms/call" in flat(text)


def test_a_lone_wait_that_is_twenty_times_longer_leads():
    runs = []
    for calls, seconds in ((80, 0.02), (20, 0.4)):
        runs.append(made_up({"checkout:main;query": 0, "main": 0}, {"checkout": calls}))
        for sample, wall in zip(runs[-1]["samples"], (seconds, 0.1)):
            sample["wall"] = round(calls * wall * 1e6)
    text = compare(*runs, mode="wall")
    assert text.startswith("1 function slower, 0 faster")
    assert flat(section(text, "Slower")[1]).startswith("x20.0 100% 20.0 ms/call 400 ms/call query")


def test_live_memory_is_compared_by_itself():
    runs = []
    for mebibytes in ((100, 50, 40), (200, 100, 40)):
        stacks = dict.fromkeys(["main;embed", "main;remember", "main;load_table"], 0)
        runs.append(made_up(stacks, modes=["cpu", "wall", "heap"], bytes_per_sample=1 << 18))
        for sample, held in zip(runs[-1]["samples"], mebibytes):
            sample["heap"] = held << 20
    text = compare(*runs, mode="heap")
    assert (named(text, "Larger"), named(text, "Smaller")) == (["embed", "remember"], [])


def test_unrelated_programs_are_not_called_unchanged():
    with pytest.raises(OSError, match="too little code in common"):
        compare(made_up({"a": 500}), made_up({"b": 500}))


def test_operations_are_compared_a_call_so_a_new_mix_is_no_change():
    def traffic(carts, searches, cost=1):
        samples = {
            "cart:total": carts * 4 * cost,
            "cart:page": carts * 4,
            "search:rank": searches * 9,
        }
        return made_up(samples, {"cart": carts, "search": searches})

    assert compare(traffic(1000, 500), traffic(3000, 400)).startswith(NONE)
    text = compare(traffic(1000, 500), traffic(3000, 400, cost=1.25))
    (row,) = section(text, "Slower")[1:]
    assert flat(row).endswith("40.0 ms/call 50.0 ms/call total (shop.py:1)")
    assert flat(section(text, "Operations")[1]).startswith("+12%* 80.0 ms 90.0 ms")
    assert max(map(len, compare(traffic(9, 5), traffic(30, 0), columns=40).split("\n"))) <= 40


def test_too_few_samples_are_no_evidence_and_it_says_so():
    slower = {**SHOP, "main;parse": 4800}
    coarse = {"cpu_per_sample": 0.5}
    for text in (
        compare(made_up(scaled(SHOP, 0.02)), made_up(scaled(slower, 0.02))),
        compare(made_up(SHOP, **coarse), made_up(slower, **coarse)),
    ):
        assert text.startswith(NONE) and "These runs hide any change under" in text
        assert named(text, "Within sampling error")[0] == "parse"


def test_time_spent_waiting_for_a_cpu_adds_no_samples():
    starved = made_up(SHOP)
    for sample in starved["samples"]:
        sample.update(state="running", wall=10 * sample["cpu"])
    assert f"worth {sum(SHOP.values()):,} samples" in compare(starved, starved, mode="wall")


@pytest.mark.parametrize("mode", ["cpu", "wall", "gil", "tasks"])
def test_a_file_is_the_same_as_itself(spawn, mode):
    assert output(spawn, "diff", "--mode", mode, VERSION_1, VERSION_1).startswith(NONE)


# It spends by its CPU clock, in stretches of many samples, so that no neighbour changes the truth.
# It seldom reads that clock: system calls get so few samples that chance would move the shares.
WORK = """
import time

def burn(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        sum(range(20_000))

def parse():
    burn({parse})

def render():
    burn(0.06)

def store():
    burn(0.04)
"""
MAIN = """
import json, liveflame, time
from {module} import parse, render, store

liveflame.start()
while True:
    for _ in range(5):
        parse(), render(), store()
    weight = json.loads(liveflame.export(last=1))["cpu_per_sample"]
    if time.thread_time() > 5000 * max(weight, 0.001):
        break
liveflame.stop()
"""


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_planted_slowdown_is_found_after_a_move_and_none_between_equal_runs(spawn):
    runs = {"before": ("work", 0.1), "again": ("work", 0.1), "after": ("shop.core.steps", 0.12)}
    children = []
    for name, (module, seconds) in runs.items():
        path = spawn.directory / name / f"{module.replace('.', '/')}.py"
        path.parent.mkdir(parents=True)
        path.write_text("\n" * 17 * (name == "after") + WORK.format(parse=seconds))
        main = spawn.directory / name / "main.py"
        main.write_text(MAIN.format(module=module))
        options = ["--paused", "--hz=1000", "--capture=perf", f"--output={name}.json"]
        children.append(spawn.profiled(main, options=options))
    for child in children:
        child.finish(800)

    text = output(spawn, "diff", "before.json", "again.json")
    assert text.startswith(NONE), text
    text = output(spawn, "diff", "before.json", "after.json")
    assert text.startswith("1 function slower, 0 faster\n"), text
    (row,) = section(text, "Slower")[1:]
    assert "parse (shop/core/steps.py:26)" in row
    assert 14 <= int(row.split()[0].rstrip("%")) <= 26
