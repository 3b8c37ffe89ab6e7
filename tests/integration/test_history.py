"""A real process with a long history, and with more novelty than its memory has room for."""

import http.client
import json
import socket
import threading

import pytest
from websockets.sync.client import connect

import backlog
from harness import TIMEOUT, weight_under
from profiles import Profile, with_burn

pytestmark = pytest.mark.once


@pytest.mark.slow
def test_sampling_and_the_stream_go_on_under_queries_over_the_whole_history(spawn):
    host, (worker,) = backlog.with_an_hour(spawn, workers=1, hz=25)
    url = host.url_of("api/v1/stream", thread="busy").replace("http", "ws", 1)
    sock = socket.create_connection(("127.0.0.1", host.port))
    with connect(url, sock=sock, max_size=None) as stream:

        def await_new_samples():
            """Five times, each dated after the call."""
            samples = host.status()["samples"]
            for _ in range(5):
                while True:
                    message = json.loads(stream.recv(TIMEOUT))
                    if message["weights"] and message["status"]["samples"] > samples:
                        samples = message["status"]["samples"]
                        break

        stalled = http.client.HTTPConnection("127.0.0.1", host.port, timeout=TIMEOUT)
        stalled.request("GET", "/api/v1/profile?mode=all")
        reply = stalled.getresponse()
        await_new_samples()
        whole = json.loads(reply.read())
        stalled.close()

        statuses, enough = [], threading.Event()

        def ask():
            while not (enough.is_set() and statuses):
                statuses.append(host.get("api/v1/profile", mode="all").status)

        asker = threading.Thread(target=ask, daemon=True)
        asker.start()
        try:
            await_new_samples()
        finally:
            enough.set()
        asker.join(TIMEOUT)

    assert set(statuses) == {200}
    assert whole["resolution"] == 1
    assert whole["to"] - whole["from"] > backlog.SECONDS - 1
    rows = [row for row in whole["samples"] if whole["threads"][row["thread"]]["pid"] == worker]
    assert sum(row["cpu"] for row in rows) == backlog.SECONDS * 1000000

    host.send()
    used = float(host.readline().split()[0])
    assert sum(host.folded(thread="busy").values()) / 1e6 > used - 0.15
    lost = host.status()["lost"]
    assert (lost["buffer_full"], lost["memory_limit"]) == (0, 0)
    assert len(whole["labels"]) >= backlog.OPERATIONS


NOVELTIES = """
    import asyncio, sys
    import liveflame

    def chain(number):
        inner = burn
        for depth in range(30):
            name = f"g{number}_{depth}_" + "x" * 230
            space = {"inner": inner}
            exec(compile(f"def {name}(seconds): inner(seconds)", name, "exec"), space)
            inner = space[name]
        return inner

    async def request(number, seconds):
        for part in range(3):
            for unsampled in range(30):  # faster than names go out of use, on any machine
                with liveflame.label(request=f"{number}.{part}.{unsampled}"):
                    pass
            with liveflame.operation("serve"), liveflame.label(request=f"{number}.{part}"):
                chain(number)(seconds / 3)
                await asyncio.sleep(0)

    async def main():
        number = 0
        for line in sys.stdin:
            count, seconds = line.split()
            for _ in range(int(count)):
                number += 1
                await asyncio.create_task(request(number, float(seconds)), name=f"task-{number}")
            print(number, time.thread_time())

    asyncio.run(main())
"""


@pytest.mark.slow
def test_ever_new_stacks_task_names_and_labels_stay_under_the_limit(spawn):
    child = spawn.profiled(with_burn(NOVELTIES), options=["--profiler-memory=8MiB", "--hz=250"])

    def serve(count, seconds):
        child.send(f"{count} {seconds}")
        number, used = child.readline().split()
        status = child.status()
        assert status["memory_bytes"] <= status["memory_limit_bytes"] == 8 << 20
        return number, float(used)

    def profiled_cpu():
        return sum(child.folded(thread="MainThread").values()) / 1e6

    _, used_before = serve(1, 0.1)
    profiled_before = profiled_cpu()
    for _ in range(20):  # Together their stacks need twice the room that the history has.
        serve(20, 0.015)

    number, used = serve(1, 0.6)
    recent = child.folded(label="operation:serve")
    assert weight_under(recent, f"g{number}_0_" + "x" * 230) > 0.3e6
    assert profiled_cpu() - profiled_before == pytest.approx(used - used_before, abs=0.2)

    whole = Profile.of(child)
    assert whole.seconds("cpu", "[overflow]") > 0
    assert not any(name.startswith("g1_") for row in whole.samples for name in row.functions)
    values = {labels.get("request") for labels in whole.document["labels"]}
    assert len(values) < 600
    assert child.status()["lost"]["label_limit"] > 0
