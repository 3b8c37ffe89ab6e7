"""One report over replicas that are running."""

import re

import pytest

from terminal import flat, output, section

pytestmark = [pytest.mark.once, pytest.mark.slow]

# Its time is spent waiting, so that a crowded machine adds little to any call.
REPLICA = """
    import liveflame, sys, time

    def fetch_prices():
        time.sleep(float(sys.argv[1]))

    def render():
        time.sleep(0.1)

    input("ready\\n")
    for _ in range(int(sys.argv[2])):
        with liveflame.operation("GET /cart"):
            fetch_prices()
            render()
    input("served\\n")
"""
SLOW = 6


def test_the_slow_one_of_ten_and_its_function_are_named_live_and_in_their_folder(spawn):
    folder = spawn.directory / "records"
    loads = [(0.6, 5) if number == SLOW else (0.05, 10 + number) for number in range(10)]
    options = ["--record-dir", folder]
    replicas = [spawn.profiled(REPLICA, *load, options=options) for load in loads]
    for replica in replicas:
        replica.expect("ready")
    for replica in replicas:
        replica.send()
    for replica in replicas:
        replica.expect("served")

    def check(text):
        differences = flat(" ".join(section(text, "What differs among 10 replicas")))
        first = re.search(r"pid (\d+)\) (\w+) .*? in a call of GET /cart, against", differences)
        assert first.groups() == (str(replicas[SLOW].pid), "fetch_prices"), text
        assert int(section(text, "Operations")[1].split()[0]) == sum(calls for _, calls in loads)

    addresses = [replica.url for replica in replicas]
    check(output(spawn, "report", *addresses))
    slowest = replicas[SLOW].get("api/v1/operations").json()["operations"][0]["slowest"][0]
    text = output(spawn, "report", *addresses, "--operation-id", slowest["id"])
    assert flat(" ".join(section(text, "Left out"))) == (
        "that call is no longer kept, or was never sampled, in 9 of the 10 targets"
    )
    assert f"(pid {replicas[SLOW].pid}," in text
    for replica in replicas:
        replica.send()
    for replica in replicas:
        assert replica.wait() == 0
    check(output(spawn, "report", folder))
