"""Clients that stop reading, or join late, by each way in."""

import http.client
import json
from collections import Counter

import pytest

from harness import TIMEOUT, parse_folded, wait_until
from ways import WAYS, Door, options_for, public_folder

pytestmark = [pytest.mark.once, pytest.mark.slow]

# Its profile is larger than all the buffers between the server and a client.
PROGRAM = """
    import threading
    for batch in range(15):
        inner = threading.Event().wait
        for number in range(200):
            name, space = f"f{batch}_{number}_" + "x" * 200, {"inner": inner}
            exec(f"def {name}(): inner()", space)
            inner = space[name]
        threading.Thread(target=inner, daemon=True).start()
    input()
"""
FOLDED = "api/v1/profile?mode=wall&format=folded"


def total_when_stopped(stream):
    """The snapshot plus the deltas."""
    weights = Counter()
    while True:
        message = json.loads(stream.recv(TIMEOUT))
        if message["type"] == "snapshot":
            weights.clear()
        for stack, change in message["weights"]:
            weights[stack] += change
        if not message["status"]["sampling"]:
            return sorted((+weights).values()), message["seq"]


@pytest.mark.parametrize("way", WAYS)
def test_they_cost_little_delay_nobody_and_lose_nothing(spawn, way):
    with public_folder() as folder:
        child = spawn.profiled(PROGRAM, options=options_for(way, folder))
        door = Door(child.url, folder)
        wait_until(lambda: len(door.get(FOLDED).ok().body) > 600_000, interval=0.1)
        stuck = door.stream("?mode=wall", receive_buffer=16384, max_queue=1)
        with stuck, door.stream() as other:
            memory, changes = door.status()["memory_bytes"], 400
            for _ in range(changes):
                door.request("POST", "api/v1/start").ok()
                other.recv(TIMEOUT)
            stopped = door.request("POST", "api/v1/stop").ok().json()
            assert stopped["memory_bytes"] < memory + 4 * 2**20
            whole = door.get(FOLDED).ok().body
            weights = sorted(parse_folded(whole).values())

            caught_up, messages = total_when_stopped(stuck)
            assert caught_up == weights
            assert messages < total_when_stopped(other)[1] - changes / 4
        with door.stream("?mode=wall") as late:
            assert total_when_stopped(late)[0] == weights

        with door.connect(16384) as reader, http.client.HTTPResponse(reader) as reply:
            reader.sendall(f"GET /{FOLDED} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            reply.begin()
            assert door.get(FOLDED).ok().body == whole
            assert reply.read() == whole
        child.send()
        child.finish()
