"""`liveflame demo`"""

import os
import re
import signal
import time

import pytest

from harness import Api, function_of, request, wait_until


def open_shop(spawn, *options):
    demo = spawn.cli("demo", "--port", "0", *options)
    return demo, Api(re.search(r"http://\S+/", demo.readline()).group())


def functions(demo, mode):
    return {function_of(frame) for stack in demo.folded(mode=mode) for frame in stack}


def usage(pid):
    """CPU seconds and resident bytes."""
    with open(f"/proc/{pid}/stat") as stat:
        fields = stat.read().rsplit(")", 1)[1].split()
    ticks, pages = int(fields[11]) + int(fields[12]), int(fields[21])
    return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE")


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
    assert demo.extra_stderr == ""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_it_ends_cleanly_and_writes_its_output(spawn, tmp_path, ending):
    demo, _ = open_shop(spawn, "--output", "demo.folded", "--mode", "wall")
    wait_until(lambda: "browse" in functions(demo, "wall"))
    demo.signal(ending)
    demo.finish()
    assert "browse (" in (tmp_path / "demo.folded").read_text()


@pytest.mark.slow
@pytest.mark.once
def test_over_a_whole_day_the_mix_shifts_and_the_cost_stays_low(spawn):
    demo, _ = open_shop(spawn)
    began = time.monotonic()
    leaders, sizes = set(), []
    for _ in range(8):
        stacks = demo.folded(seconds=6)
        routes = {}
        for stack, weight in stacks.items():
            route = next((frame for frame in stack if "routes.py" in frame), None)
            routes[route] = routes.get(route, 0) + weight
        leaders.add(max(filter(None, routes), key=routes.get))
        sizes.append(usage(demo.pid)[1])
    assert len(leaders) >= 3
    assert usage(demo.pid)[0] < 0.6 * (time.monotonic() - began)
    assert sizes[-1] - sizes[3] < 24 << 20
    assert "[gc]" in functions(demo, "cpu")
    assert demo.extra_stderr == ""
