"""The live stream, read by a real WebSocket client."""

import json
import socket
from collections import Counter

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from harness import TIMEOUT, wait_until, weight_under

pytestmark = pytest.mark.once

PROGRAM = """\
import sys, threading, time

def churn():
    for _ in range(20000):
        pass

def work():
    while True:
        churn()
        time.sleep(0.002)

def visit(leave):
    leave.wait()

def park_under_long_names(count, batch):
    inner = threading.Event().wait
    for number in range(count):
        name = f"f{batch}_{number}_" + "x" * 200
        space = {"inner": inner}
        exec(f"def {name}(): inner()", space)
        inner = space[name]
    threading.Thread(target=inner, daemon=True).start()

threading.Thread(name="worker", target=work, daemon=True).start()
leave = threading.Event()
for line in sys.stdin:
    if line == "arrive\\n":
        threading.Thread(name="visitor", target=visit, args=[leave], daemon=True).start()
    elif line == "leave\\n":
        leave.set()
    elif line == "grow\\n":
        for batch in range(15):
            park_under_long_names(200, batch)
    else:
        break
"""


class View:
    """What a client knows after applying the messages so far, each checked against the contract."""

    def __init__(self, service, sock=None, options=(), **query):
        url = service.url_of("api/v1/stream", **query).replace("http", "ws", 1)
        sock = sock or socket.create_connection(("127.0.0.1", service.port))
        self.socket = connect(url, sock=sock, max_size=None, **dict(options)).__enter__()
        self.message = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.__exit__(None, None, None)

    def step(self):
        previous, message = self.message, json.loads(self.socket.recv(TIMEOUT))
        assert message["seq"] == previous["seq"] + 1 if previous else message["type"] == "snapshot"
        if message["type"] == "snapshot":
            self.frames, self.stacks, self.threads = {}, {-1: ()}, {}
            self.weights = Counter()
        for frame in message["frames"]:
            assert frame["id"] not in self.frames
            place = f" ({frame['file']}:{frame['line']})" if frame["file"] else ""
            self.frames[frame["id"]] = frame["function"] + place
        for stack, parent, frame in message["stacks"]:
            assert stack not in self.stacks
            self.stacks[stack] = (*self.stacks[parent], self.frames[frame])
        for stack, change in message["weights"]:
            self.weights[self.stacks[stack]] += change
        assert min(self.weights.values(), default=0) >= 0
        for thread in message["exited"]:
            del self.threads[thread["id"]]
        for thread in message["threads"]:
            self.threads[thread["id"]] = {**thread, "stack": self.stacks[thread["stack"]]}
        self.message = message
        return message

    def until(self, condition):
        wait_until(lambda: condition(self.step()), interval=0)

    def folded(self):
        return dict(+self.weights)

    def names(self):
        return {thread["name"] for thread in self.threads.values()}


@pytest.fixture
def service(spawn):
    child = spawn.profiled(PROGRAM)
    wait_until(lambda: weight_under(child.folded(), "churn"))
    yield child
    child.send()
    child.finish()


def is_stopped(message):
    return not message["status"]["sampling"]


def test_early_and_late_clients_both_equal_a_fresh_query(service):
    queries = [{}, {"mode": "wall", "lines": "true"}, {"mode": "gil", "thread": "worker"}]
    queries.append({"mode": "wall", "state": "running"})
    early = [View(service, **query) for query in queries]
    for _ in range(4):
        for view in early:
            view.step()
    late = [View(service, **query) for query in queries]
    service.post("api/v1/stop").ok()
    for view, query in zip(early + late, queries * 2):
        with view:
            view.until(is_stopped)
            assert weight_under(view.folded(), "churn")
            assert view.folded() == service.folded(**query)


def test_time_leaves_a_window(service):
    with View(service, mode="wall", last=1) as view:
        view.until(lambda message: any(change < 0 for _, change in message["weights"]))
        service.post("api/v1/stop").ok()
        view.until(is_stopped)
        window = {bound: view.message[bound] for bound in ["from", "to"]}
        assert view.folded() == service.folded(mode="wall", **window)


def test_reset_brings_a_snapshot_and_start_new_samples(service):
    with View(service, options={"subprotocols": ["other", "liveflame.v1"]}) as view:
        assert view.socket.subprotocol == "liveflame.v1"
        view.socket.send("ignored")
        assert view.socket.ping().wait(TIMEOUT)
        service.post("api/v1/stop").ok()
        view.until(is_stopped)
        service.post("api/v1/reset").ok()
        view.until(lambda message: message["type"] == "snapshot")
        assert view.folded() == {}
        service.post("api/v1/start").ok()
        view.until(lambda _: weight_under(view.folded(), "churn"))


def test_threads_come_and_go_while_stopped(service):
    service.post("api/v1/stop").ok()
    with View(service) as view:
        service.send("arrive")
        view.until(lambda _: "visitor" in view.names())
        service.send("leave")
        view.until(lambda _: "visitor" not in view.names())
        assert "worker" in view.names()


@pytest.mark.slow
def test_a_client_that_stops_reading_costs_little_and_catches_up(service):
    service.send("grow")
    wait_until(lambda: len(service.profile(mode="wall")["frames"]) > 3000, interval=0.1)
    narrow = socket.socket()
    narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
    narrow.connect(("127.0.0.1", service.port))
    changes = 400
    with View(service, narrow, {"max_queue": 1}, mode="wall") as stuck, View(service) as other:
        memory = service.status()["memory_bytes"]
        for _ in range(changes):
            service.post("api/v1/start").ok()
            other.step()
        assert service.post("api/v1/stop").ok().json()["memory_bytes"] < memory + 4 * 2**20
        other.until(is_stopped)
        stuck.until(is_stopped)
        assert stuck.message["seq"] < other.message["seq"] - changes / 4
        assert stuck.folded() == service.folded(mode="wall")


@pytest.mark.parametrize("query", [{"mode": "all"}, {"seconds": 1}, {"last": "nan"}])
def test_a_bad_parameter_is_refused_before_the_upgrade(service, query):
    with pytest.raises(InvalidStatus) as refusal:
        View(service, **query)
    assert refusal.value.response.status_code == 400
    assert next(iter(query)) in json.loads(refusal.value.response.body)["error"]["message"]


def test_the_stream_ends_with_its_process(spawn):
    child = spawn.profiled("input()")
    with View(child) as view:
        view.step()
        child.send()
        child.finish()
        with pytest.raises(ConnectionClosed):
            view.until(lambda _: False)
