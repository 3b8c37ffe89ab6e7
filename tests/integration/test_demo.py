"""`liveflame demo`"""

import os
import re
import signal
from pathlib import Path

import pytest

import liveflame
from harness import Api, function_of, request, wait_until

FAULTS = Path(liveflame.__file__).parent / "_demo" / "faults.py"


def open_shop(spawn, *options):
    demo = spawn.cli("demo", "--port", "0", *options)
    return demo, Api(re.search(r"http://\S+/", demo.readline()).group())


def functions(demo, mode, **filters):
    return {function_of(frame) for stack in demo.folded(mode=mode, **filters) for frame in stack}


def operations(demo):
    return {each["name"] for each in demo.get("api/v1/operations").ok().json()["operations"]}


def guilty_line(fault):
    lines = enumerate(FAULTS.read_text().splitlines(), 1)
    (number,) = (number for number, text in lines if text.endswith(f"# fault: {fault}"))
    return number


def faulty_lines(stack):
    return {frame["line"] for frame in stack if frame["file"] == str(FAULTS)}


@pytest.mark.heavy
def test_the_shop_is_real_and_its_work_shows(spawn):
    demo, shop = open_shop(spawn)
    assert b"Walnut Teapot" in shop.get("search", q="walnt tepot").ok().body.splitlines()[0]
    assert shop.get("thumbnail", id=1).ok().body.startswith(b"\x89PNG")
    assert len(shop.get("api/products").ok().json()) == 100
    assert shop.get("api/sales").ok().json()["cents"] > 0
    assert request("POST", shop.url_of("checkout"), "id=3").ok().json()["paid"] > 0
    assert [shop.get("product", id=n).status for n in (1, "x", 100)] == [200, 400, 400]
    assert shop.get("absent").status == 404

    wait_until(lambda: {"edit_distance", "render_card", "visit"} <= functions(demo, "cpu"), 60)
    wait_until(lambda: "charge_card" in functions(demo, "wall"))
    names = {"MainThread", "acceptor", "worker_0", "shopper-1", "mailer", "janitor"}
    wait_until(lambda: names <= {thread["name"] for thread in demo.threads()})
    wait_until(lambda: {"GET /search", "POST /checkout", "restock"} <= operations(demo))
    assert "GET /absent" not in operations(demo)
    wait_until(lambda: "group_sales" in functions(demo, "cpu", label="client:app"), 60)
    wait_until(lambda: "read_price_list" in functions(demo, "tasks", label="supplier:north"))
    assert not {"find_recalled_products", "print_label", "move_item"} & functions(demo, "wall")
    demo.signal(signal.SIGINT)
    demo.finish()


@pytest.mark.once
@pytest.mark.parametrize(("ending", "workers"), [(signal.SIGTERM, 0), (signal.SIGINT, 2)])
def test_it_ends_cleanly_and_writes_its_output(spawn, tmp_path, ending, workers):
    demo, shop = open_shop(spawn, "--output", "demo.folded", "--mode", "wall", "--workers", workers)
    shop.get("api/sales").ok()
    wait_until(lambda: "browse" in functions(demo, "wall"))
    os.killpg(demo.pid, ending)
    demo.finish()
    assert "browse (" in (tmp_path / "demo.folded").read_text()


@pytest.mark.once
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--fault hot,cold", "--fault must be one or more of hot, blocked-loop,"),
        ("--fault-after 5s", "--fault-after needs a --fault"),
        ("--workers 65", "--workers must be a whole number from 0 to 64"),
    ],
)
def test_a_wrong_option_is_named(spawn, words, message):
    demo = spawn.cli("demo", "--port", "0", *words.split())
    assert demo.wait() == 2
    assert message in demo.stderr


@pytest.mark.slow
@pytest.mark.once
def test_each_fault_leads_to_its_line(spawn):
    faults = "hot,blocked-loop,slow-await,gil-hog,deadlock,task-leak,regression"
    demo, _ = open_shop(spawn, "--fault", faults, "--fault-after", "1s")

    def in_findings(kind):
        found = demo.get("api/v1/findings").ok().json()["findings"]
        return {n for each in found if each["kind"] == kind for n in faulty_lines(each["stack"])}

    def in_profile(mode):
        return faulty_lines(demo.profile(mode=mode, lines="true")["frames"])

    def in_operation(name):
        found = demo.profile(mode="cpu", lines="true", label=f"operation:{name}")
        return faulty_lines(found["frames"])

    def wait_for(fault, lines, where):
        wait_until(lambda: guilty_line(fault) in lines(where), 90, 0.2)

    wait_for("hot", in_profile, "cpu")
    wait_for("regression", in_operation, "GET /search")
    wait_for("slow-await", in_profile, "tasks")
    wait_for("slow-await", in_findings, "slow_operation")
    wait_for("task-leak", in_profile, "tasks")
    wait_for("blocked-loop", in_findings, "loop_blocked")
    wait_for("gil-hog", in_findings, "gil_held")
    wait_for("deadlock", in_findings, "deadlock")
    demo.signal(signal.SIGTERM)
    demo.finish()
