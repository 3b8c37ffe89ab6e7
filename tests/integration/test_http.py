"""Every route, window and filter, against a real sampler."""

import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import request, wait_until, weight_under
from profiles import MODES

pytestmark = pytest.mark.once

PROGRAM = """\
import json, threading, time

def churn():
    total = 0
    for number in range(20000):
        total += number

def work():
    while True:
        churn()
        time.sleep(0.002)

def nap():
    time.sleep(1000)

targets = [("worker", work), ("sleeper", nap), ("sleeper", nap), ("sœur + frère", nap)]
threads = [threading.Thread(name=name, target=target, daemon=True) for name, target in targets]
for thread in threads:
    thread.start()
print(json.dumps([thread.native_id for thread in threads]))
input()
"""


@pytest.fixture(scope="module")
def service(module_spawn):
    child = module_spawn.profiled(PROGRAM)
    child.worker, child.sleeper, *_ = child.read_json()
    wait_until(lambda: {"worker", "sœur + frère"} <= {t["name"] for t in child.threads()})
    yield child
    child.send()
    child.finish()


@pytest.fixture
def running(service):
    service.post("api/v1/start", hz=100).ok()
    wait_until(lambda: weight_under(service.folded(), "churn"))
    return service


@pytest.fixture
def stopped(running):
    running.post("api/v1/stop").ok()
    return running


def total(profile, mode):
    return sum(sample[mode] for sample in profile["samples"])


def test_the_page_and_all_that_it_links_to_are_served(service):
    page = service.get("").ok()
    assert page.headers["Content-Type"] == "text/html; charset=utf-8"
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    types = {"js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
    links = re.findall(r'(?:src|href)="([\w./-]+\.(js|css|svg))"', page.body.decode())
    assert {"js", "css"} <= {ending for _, ending in links}
    for link, ending in links:
        reply = service.get(link[2:] if link.startswith("./") else link).ok()
        assert reply.headers.get_content_type() == types[ending]
    assert service.get("healthz").ok().body == b"ok"


def test_head_has_the_headers_of_get(service):
    for path in ["", "healthz", "api/v1/status", "api/v1/threads", "api/v1/profile"]:
        head = request("HEAD", service.url_of(path)).ok()
        assert head.headers["Content-Type"] == service.get(path).headers["Content-Type"]


def test_status(running):
    status = running.status()
    assert (status["sampling"], status["hz"], status["stops_at"]) == (True, 100, None)
    assert (status["pid"], status["native"]) == (running.pid, False)
    assert status["samples"] > 0
    assert 0 < status["memory_bytes"] < status["memory_limit_bytes"]


@pytest.mark.parametrize(
    ("query", "body"), [({"hz": 200}, None), ({}, "hz=200"), ({}, '{"hz": 200, "native": false}')]
)
def test_start_takes_a_query_a_form_or_json(stopped, query, body):
    before = stopped.status()["samples"]
    status = request("POST", stopped.url_of("api/v1/start", **query), body).ok().json()
    assert (status["sampling"], status["hz"]) == (True, 200)
    assert status["samples"] >= before


def test_stop_keeps_the_data_and_reset_drops_it(stopped):
    kept = stopped.folded(mode="wall")
    assert weight_under(kept, "nap")
    assert stopped.post("api/v1/stop").ok().json()["achieved_hz"] == 0
    stopped.threads()
    assert stopped.folded(mode="wall") == kept
    status = stopped.post("api/v1/reset").ok().json()
    assert (status["sampling"], status["samples"], any(status["lost"].values())) == (
        False,
        0,
        False,
    )
    assert stopped.folded(mode="wall") == {}


def test_a_timed_start_stops_by_itself(stopped):
    asked = time.time()
    status = stopped.post("api/v1/start", seconds=0.2).ok().json()
    assert asked + 0.1 < status["stops_at"] < time.time() + 0.3
    wait_until(lambda: not stopped.status()["sampling"])


def test_threads_are_current_while_stopped(stopped):
    threads = {thread["id"]: thread for thread in stopped.threads()}
    sleeper = threads[stopped.sleeper]
    assert (sleeper["name"], sleeper["pid"], sleeper["holds_gil"]) == (
        "sleeper",
        stopped.pid,
        False,
    )
    assert (sleeper["stack"][-1]["function"], sleeper["stack"][-1]["line"]) == ("nap", 14)
    assert not stopped.status()["sampling"]


def test_modes_and_formats_agree(stopped):
    saved = stopped.profile(mode="all")
    assert (saved["modes"], saved["lines"]) == (
        MODES,
        True,
    )
    for mode in ("cpu", "wall", "gil"):
        assert total(stopped.profile(mode=mode), mode) == total(saved, mode) > 0
        assert sum(stopped.folded(mode=mode).values()) == total(saved, mode)
    assert stopped.folded() == stopped.folded(mode="cpu")


def test_lines(stopped):
    def lines_of_nap(**query):
        frames = stopped.profile(mode="wall", **query)["frames"]
        return {frame["line"] for frame in frames if frame["function"] == "nap"}

    assert lines_of_nap() == lines_of_nap(lines="false") == {13}
    assert lines_of_nap(lines="true") == {14}


def test_the_thread_filter_takes_an_id_or_a_name(stopped):
    def names(thread):
        profile = stopped.profile(mode="wall", thread=thread)
        used = {sample["thread"] for sample in profile["samples"]}
        return [profile["threads"][index]["name"] for index in used]

    assert names(stopped.worker) == ["worker"]
    assert names(stopped.sleeper) == ["sleeper"]
    assert names("sleeper") == ["sleeper", "sleeper"]
    assert names("sœur + frère") == ["sœur + frère"]
    assert names("nobody") == []


STATES = ["running", "gil_wait", "lock_wait", "io_wait", "sleeping", "waiting"]


def test_the_states_divide_the_time(stopped):
    for mode in ("cpu", "wall", "gil"):
        parts = [total(stopped.profile(mode=mode, state=state), mode) for state in STATES]
        assert sum(parts) == total(stopped.profile(mode=mode), mode)
    running = stopped.folded(mode="wall", state="running")
    assert weight_under(running, "churn")
    assert weight_under(running, "nap") < weight_under(stopped.folded(mode="wall"), "nap")
    assert total(stopped.profile(mode="all", state="running"), "tasks") == 0


def test_lanes_agree_with_profiles(stopped):
    reply = stopped.get("api/v1/lanes", thread="worker", **{"from": 0}).ok().json()
    (lane,) = reply["lanes"]
    assert (lane["id"], lane["exited"], lane["totals"]) == (stopped.worker, False, reply["totals"])
    for state in STATES:
        wall = total(stopped.profile(mode="wall", thread="worker", state=state), "wall")
        assert sum(lane["columns"].get(state, [])) == lane["totals"][state] == wall
    assert len(lane["columns"]["running"]) == len(reply["edges"]) - 1

    reply = stopped.get("api/v1/lanes", limit=1).ok().json()
    assert len(reply["lanes"]) == 1
    assert reply["omitted"] >= 3


def test_windows(running):
    def wall(**window):
        return running.profile(mode="wall", thread=running.sleeper, **window)

    running.post("api/v1/reset").ok()
    wait_until(lambda: total(wall(), "wall") > 2_200_000, interval=0.2)
    recent = wall(last=0.1)
    assert 0.099 < recent["to"] - recent["from"] < 0.101 + recent["resolution"]

    running.post("api/v1/stop").ok()
    whole, middle = wall(), recent["from"]
    before, after = wall(to=middle), wall(**{"from": middle})
    assert before["to"] == after["from"] == middle
    assert total(before, "wall") > 0 < total(after, "wall")
    assert total(before, "wall") + total(after, "wall") == total(whole, "wall")
    second = wall(**{"from": middle - 0.75, "to": middle - 0.25})
    assert (second["from"], second["to"]) == (middle - 1, middle)
    assert wall(**{"from": 1, "to": 2})["samples"] == []


def test_overlapping_requests_for_the_next_seconds(stopped):
    def next_seconds(seconds):
        return stopped.profile(mode="wall", thread=stopped.sleeper, seconds=seconds)

    durations = [0.3, 0.5, 0.8]
    with ThreadPoolExecutor(len(durations)) as pool:
        for seconds, profile in zip(durations, pool.map(next_seconds, durations)):
            assert profile["to"] - profile["from"] == pytest.approx(seconds, abs=1e-5)
            assert 0 < total(profile, "wall") <= seconds * 1e6
    assert not stopped.status()["sampling"]


def test_a_client_that_gives_up_stops_the_sampling_that_it_caused(stopped):
    with socket.create_connection(("127.0.0.1", stopped.port)) as client:
        client.sendall(b"GET /api/v1/profile?seconds=3600 HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert wait_until(lambda: stopped.status()["stops_at"]) > time.time() + 3000
    wait_until(lambda: not stopped.status()["sampling"])
