"""A stopped service with something to show on every route, for the tests of the API.

The owner has labels, operations, a task and a finding. One worker lives, and one has ended.
"""

import socket

from websockets.sync.client import connect

from harness import wait_until

PROGRAM = """\
import asyncio, json, os, sys, threading, time, liveflame

def until_seen(name):
    while f";{name} (".encode() not in liveflame.export("folded"):
        globals()[name]()

def price():
    sum(range(300_000))

def pack():
    sum(range(300_000))

def ship():
    sum(range(300_000))

async def linger():
    await asyncio.sleep(1000)

def start_loop(name):
    loop = asyncio.new_event_loop()
    task = loop.create_task(linger(), name=name)
    loop.run_until_complete(asyncio.sleep(0))
    threading.Thread(target=loop.run_forever, name="loop", daemon=True).start()
    return task

def await_finding(name):
    while not any(
        finding.get("operation") == name
        for finding in json.loads(liveflame.export(mode="all"))["findings"]
    ):
        time.sleep(0.02)

def fork(work):
    done, tell = os.pipe()
    pid = os.fork()
    if not pid:
        work(tell)
        os._exit(0)
    os.close(tell)
    os.read(done, 1)
    return pid

def living(tell):
    task = start_loop("in the worker")
    with liveflame.operation("pack"), liveflame.label(tenant="globex"):
        until_seen("pack")
        await_finding("pack")
    os.close(tell)
    sys.stdin.read()

def ending(tell):
    until_seen("ship")

ended = fork(ending)
os.waitpid(ended, 0)
worker = fork(living)
task = start_loop("in the owner")
with liveflame.operation("checkout"), liveflame.label(tenant="acme:eu"):
    until_seen("price")
    await_finding("checkout")
print(json.dumps({"worker": worker, "ended": ended, "file": __file__}))
sys.stdin.read()
"""


def line_of(text):
    return PROGRAM.split("\n").index(text) + 1


def open_stream(child, **query):
    url = child.url_of("api/v1/stream", **query).replace("http", "ws", 1)
    return connect(url, sock=socket.create_connection(("127.0.0.1", child.port)))


def open_shop(spawn, *options):
    """The child, with `worker`, `ended` and `file`."""
    child = spawn.profiled(PROGRAM, options=["--slow-after", "100ms", *options])
    vars(child).update(child.read_json())

    def calls():
        rows = child.get("api/v1/operations").ok().json()["operations"]
        return {row["name"]: row["count"] for row in rows}

    wait_until(lambda: calls() == {"checkout": 1, "pack": 1})
    child.post("api/v1/stop").ok()
    # Once the worker has listed its task, its last samples are in, and the profile stays as it is.
    wait_until(lambda: child.get("api/v1/tasks").ok().json()["total"] == 2)
    return child
