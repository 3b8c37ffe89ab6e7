"""Who holds what threads wait for: in the thread list, and as `mode=contention`."""

import textwrap

import pytest

from harness import wait_until, weight_under
from loops import FREE_THREADED, findings
from profiles import functions_of, with_burn

STAGE = """
    import concurrent.futures, contextlib, ctypes, os, queue, threading, time

    def start(name, function, *args):
        threading.Thread(target=function, args=args, name=name, daemon=True).start()

    def hang(ready):
        ready.set()
        os.read(os.pipe()[0], 1)

    def scene(name, holder, take, *args):
        ready = threading.Event()
        start(f"{name} holder", holder, ready)
        ready.wait()
        start(f"{name} waiter", take, *args)
"""

HOLDERS = """
    plain, outer, bare, managed = (threading.Lock() for _ in range(4))

    def nested(ready):
        with outer:  # takes outer
            for _ in range(1):
                with plain:  # takes plain
                    try:
                        hang(ready)
                    finally:
                        pass

    class Cache:
        def __init__(self):
            self.guard = threading.RLock()

        def fill(self, ready):
            with self.guard:  # takes self.guard
                self.refill(ready)

        def refill(self, ready):
            with self.guard:
                hang(ready)

    def by_call(ready):
        bare.acquire()  # takes bare
        try:
            hang(ready)
        finally:
            bare.release()

    @contextlib.contextmanager
    def exclusive():
        with managed:
            yield

    def by_manager(ready):
        with exclusive():  # takes managed
            hang(ready)

    libc, mutex = ctypes.CDLL(None), (ctypes.c_long * 8)()

    def native(ready):
        libc.pthread_mutex_lock(mutex)
        hang(ready)

    def enter(lock):
        with lock:
            pass

    cache = Cache()
    scene("plain", nested, enter, plain)
    start("outer waiter", lambda: outer.acquire())
    scene("self.guard", cache.fill, enter, cache.guard)
    scene("bare", by_call, lambda: bare.acquire(timeout=600))
    scene("managed", by_manager, enter, managed)
    scene("native", native, lambda: libc.pthread_mutex_lock(mutex))

    pool = concurrent.futures.ThreadPoolExecutor(1, "idle executor")
    pool.submit(int).result()
    start("idle queue", queue.Queue().get)
    start("idle simple queue", lambda work=queue.SimpleQueue(): work.get())
    print("ready")
    input()
"""


def line_with(source, text):
    lines = textwrap.dedent(source).split("\n")
    return next(number for number, line in enumerate(lines, 1) if line.endswith(text))


def test_a_waiter_names_the_holder_and_the_line_that_took_the_lock(spawn):
    child = spawn.profiled(STAGE + HOLDERS)
    child.expect("ready")

    def settled():
        rows = {row["name"]: row for row in child.threads()}
        holders = [row["blocked_by"] for name, row in rows.items() if name.endswith("waiter")]
        idle = [row["state"] for name, row in rows.items() if name.startswith("idle")]
        is_settled = all(by and functions_of(by)[-1:] == ["hang"] for by in holders)
        return is_settled and len(holders) == 6 and idle == ["waiting"] * 3 and rows

    rows = wait_until(settled)
    for lock in ("plain", "outer", "self.guard", "bare", "managed"):
        by = rows[f"{lock} waiter"]["blocked_by"]
        holder = rows[f"{'plain' if lock == 'outer' else lock} holder"]
        assert (by["pid"], by["id"], by["name"]) == (child.pid, holder["id"], holder["name"])
        assert by["lock"] == lock
        assert by["taken_at"]["line"] == line_with(STAGE + HOLDERS, f"# takes {lock}")
    assert rows["native waiter"]["blocked_by"]["name"] == "native holder"
    assert rows["plain waiter"]["state"] == "lock_wait"
    assert [name for name, row in rows.items() if row["blocked_by"] and "waiter" not in name] == []


@pytest.mark.once
@pytest.mark.slow
def test_a_deadlock_names_each_lock_and_the_line_that_took_it(spawn):
    program = (
        STAGE
        + """
    stock, ledger, meet = threading.Lock(), threading.RLock(), threading.Barrier(2).wait

    def sell():
        with stock:  # takes stock
            meet()
            with ledger:
                pass

    def audit():
        with ledger:  # takes ledger
            meet()
            with stock:
                pass

    start("sell", sell)
    start("audit", audit)
    input()
    """
    )
    child = spawn.profiled(program)
    found = wait_until(lambda: [f for f in findings(child) if f["kind"] == "deadlock"])[0]
    assert {m["name"]: (m["lock"], m["taken_at"].rsplit(":", 1)[1]) for m in found["cycle"]} == {
        "sell": ("ledger", f"{line_with(program, '# takes ledger')})"),
        "audit": ("stock", f"{line_with(program, '# takes stock')})"),
    }


CONVOY = """
    lock = threading.Lock()

    def fetch_config():
        time.sleep(0.2)

    def refresher():
        while True:
            with lock:  # takes it
                fetch_config()
            time.sleep(0.05)

    def heartbeat():
        while True:
            time.sleep(0.5)

    def requests():
        while True:
            with lock:
                pass
            time.sleep(0.01)

    for job in [refresher, heartbeat] + [requests] * 8:
        start(job.__name__, job)
    print("ready")
    input()
"""


@pytest.mark.once
@pytest.mark.slow
def test_a_convoy_is_blamed_on_the_holder(spawn):
    child = spawn.profiled(STAGE + CONVOY)
    child.expect("ready")
    found = wait_until(lambda: [f for f in findings(child) if f["kind"] == "lock_contention"])[0]
    assert functions_of(found)[-2:] == ["refresher", "fetch_config"]
    assert f":{line_with(STAGE + CONVOY, '# takes it')}" in found["summary"]
    child.post("api/v1/stop").ok()
    stacks = child.folded(mode="contention")
    wall = child.folded(mode="wall", lines="true")
    waiting_line = f":{line_with(STAGE + CONVOY, 'with lock:')})"
    waited = sum(weight for stack, weight in wall.items() if stack[-1].endswith(waiting_line))
    assert 0.7 * waited < weight_under(stacks, "fetch_config") < 1.3 * waited
    assert weight_under(stacks, "heartbeat") < 0.02 * waited


@pytest.mark.once
@pytest.mark.skipif(FREE_THREADED, reason="there is no GIL")
def test_waits_for_the_gil_go_to_its_holder(spawn):
    child = spawn.profiled(
        with_burn(
            STAGE
            + """
    def light():
        while True:
            time.sleep(0.001)

    def hog():
        while True:
            burn(1)

    for job in (light, light, light, hog):
        start(job.__name__, job)
    print("ready")
    input()
    """
        )
    )
    child.expect("ready")
    wait_until(lambda: weight_under(child.folded(mode="contention"), "hog") > 1.5e6, interval=0.2)
    stacks = child.folded(mode="contention")
    assert weight_under(stacks, "hog") > 0.6 * sum(stacks.values())

    def is_shut_out(row):
        by = row["blocked_by"]
        return row["name"] == "light" and by and (by["name"], by["lock"]) == ("hog", "GIL")

    wait_until(lambda: any(map(is_shut_out, child.threads())))
