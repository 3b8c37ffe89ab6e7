"""Deadlocks: each kind is named, with its cycle, and no wait that only looks like one is.

The programs take seconds to be judged, so they all start together. A thread's name is its scene's,
then its part.
"""

import textwrap

import pytest

from harness import wait_until
from loops import findings
from profiles import functions_of

STAGE = """
    import concurrent.futures, contextlib, ctypes, multiprocessing, os, queue, threading, time
    from threading import Barrier, Condition, Event, Lock, RLock

    def start(name, function, *args):
        thread = threading.Thread(target=function, args=args, name=name, daemon=True)
        thread.start()
        return thread

    def ring(scene, function, locks):
        '''Each thread takes a lock, meets the others, and wants the next lock.'''
        meet = Barrier(len(locks)).wait
        for i, lock in enumerate(locks):
            start(f"{scene} {i}", function, lock, locks[(i + 1) % len(locks)], meet)

    def nested(first, second, meet):
        with first:
            meet()
            with second:  # nested waits here
                pass

    def bare(first, second, meet):
        first.acquire()
        meet()
        second.acquire()

    def poll():
        os.read(os.pipe()[0], 1)

    class Mutex:
        def __init__(self):
            self.memory = (ctypes.c_long * 8)()

        def acquire(self, library=ctypes.CDLL(None)):
            library.pthread_mutex_lock(self.memory)
"""

INNOCENT = """
    pool = multiprocessing.get_context("fork").Pool(2)
    executor = concurrent.futures.ThreadPoolExecutor(3)
    list(executor.map(time.sleep, [0.01] * 6))
    pool.map(abs, range(4))
    for make in (queue.Queue, queue.SimpleQueue):
        start("queue", make().get)
    start("event", Event().wait)

    def await_notice(lock):
        with lock:
            Condition(lock).wait()

    start("condition", await_notice, Lock())

    def parked(mine, other):
        while True:
            mine.acquire()
            other.release()

    ping, pong = Lock(), Lock()
    ping.acquire(), pong.acquire()
    start("parked", parked, ping, pong)
    start("parked", parked, pong, ping)

    def hold(first, second, held):
        with first, second:
            held.set()
            poll()

    for make in (Lock, RLock):
        one, two, held = make(), make(), Event()
        start("convoy", hold, one, two, held)
        held.wait()
        for function in (nested, bare):
            start("convoy", function, one, two, int)
            start("convoy", function, two, one, int)

    def timed(first, second, meet):
        with first:
            meet()
            second.acquire(timeout=1000)

    ring("timed", timed, [Lock(), Lock()])
    ring("timed", timed, [RLock(), RLock()])
    start("join", start("healthy", poll).join)

    def lend(lock, lent, taken):
        with lock:
            lock.release()
            lent.set()
            taken.wait()
            lock.acquire()

    def borrow(lock, lent, taken):
        lent.wait()
        lock.acquire()
        taken.set()
        poll()

    loan = Lock(), Event(), Event()
    start("loan", lend, *loan)
    start("loan", borrow, *loan)

    def sleep_on(condition, inside):
        with condition:
            inside.set()
            condition.wait()

    def notify_and_keep(condition, inside):
        inside.wait()
        with condition:
            condition.notify()
            poll()

    notice = Condition(Lock()), Event()
    start("notified", sleep_on, *notice)
    start("notified", notify_and_keep, *notice)

    def left_behind(first, second, meet):
        with Lock(), Lock(), Lock(), first:
            pass
        meet()
        meet()
        with second:
            pass

    one, two, meet = Lock(), Lock(), Barrier(3).wait
    start("stale", left_behind, one, two, meet)
    start("stale", left_behind, two, one, meet)
    meet()
    one.acquire(), two.acquire()
    meet()
"""

GUILTY = """
    ring("with", nested, [Lock(), Lock()])
    ring("three", nested, [Lock(), RLock(), Condition(Lock())])
    ring("conditions", nested, [Condition(), Condition()])
    ring("again", nested, [Lock()])
    ring("rlocks", bare, [RLock(), type("Derived", (type(RLock()),), {})()])
    ring("native", bare, [Mutex(), Mutex()])
    pair = [Lock(), Lock()]
    ring("locals", bare, pair)
    while not all(lock.locked() for lock in pair):
        time.sleep(0.001)
    ring("latecomers", bare, pair)
    breakable = [Lock(), Lock()]

    def take(lock):
        lock.acquire()

    def deep(first, second, meet):
        with first:
            try:
                meet()
                raise KeyError
            except KeyError:
                list(map(take, [second]))

    ring("broken", deep, breakable)

    @contextlib.contextmanager
    def guard(lock):
        with lock:
            yield

    def guarded(first, second, meet):
        nested(guard(first), guard(second), meet)

    ring("guarded", guarded, [Lock(), Lock()])

    class Account:
        def __init__(self):
            self.lock = Lock()

        def pay(self, other, meet):
            self.lock.acquire()
            meet()
            other.lock.acquire()

    for _ in range(2000):  # so that its instructions are specialised
        Account().pay(Account(), int)
    ring("attributes", Account.pay, [Account(), Account()])

    left, right, both = Lock(), Lock(), Barrier(2)

    def left_first():
        left.acquire()
        both.wait()
        right.acquire()

    def right_first():
        right.acquire()
        both.wait()
        with left:
            pass

    start("globals 0", left_first)
    start("globals 1", right_first)

    def join_inside(lock):
        with lock:
            start("joined 1", take, lock).join()

    start("joined 0", join_inside, Lock())

    def with_a_queue_behind(first, second, meet):
        with first:
            meet()
            for _ in range(3):
                start("behind", take, first)
            take(second)

    ring("queued", with_a_queue_behind, [Lock(), Lock()])

    print("ready")
    input()
    breakable[0].release()
    poll()
"""

HOLDING_THE_GIL = """
    mutex, held = Mutex(), Event()

    def wants_gil():
        mutex.acquire()
        held.set()
        while True:
            time.sleep(0.01)

    def wants_mutex():
        held.wait()
        mutex.acquire(ctypes.PyDLL(None))

    start("gil 1", wants_gil)
    start("gil 0", wants_mutex)
    poll()
"""

CROWD = """
    threading.stack_size(256 << 10)
    work = queue.Queue()
    for i in range(2000):
        start("idle", work.get)
        if i == 1000:
            go = Barrier(3)
            one, two = Lock(), Lock()
            start("crowd 0", nested, one, two, go.wait)
            start("crowd 1", nested, two, one, go.wait)
    go.wait()
    poll()
"""

# What each scene's threads wait for, in the order of their parts.
CYCLES = {
    "with": ["entered_lock", "entered_lock"],
    "three": ["owned_lock", "entered_lock", "entered_lock"],
    "conditions": ["owned_lock", "owned_lock"],
    "again": ["entered_lock"],
    "rlocks": ["owned_lock", "owned_lock"],
    "native": ["owned_lock", "owned_lock"],
    "locals": ["unowned_lock", "unowned_lock"],
    "broken": ["entered_lock", "entered_lock"],
    "guarded": ["entered_lock", "entered_lock"],
    "attributes": ["unowned_lock", "unowned_lock"],
    "globals": ["unowned_lock", "unowned_lock"],
    "joined": ["join", "entered_lock"],
    "queued": ["entered_lock", "entered_lock"],
}


@pytest.fixture(scope="module")
def children(module_spawn):
    return {
        "locks": module_spawn.profiled(STAGE + INNOCENT + GUILTY),
        "gil": module_spawn.profiled(STAGE + HOLDING_THE_GIL, env={"PYTHON_GIL": "1"}),
    }


def deadlocks(child):
    return [finding for finding in findings(child) if finding["kind"] == "deadlock"]


def scene_of(finding):
    return finding["cycle"][0]["name"].split()[0]


def deadlock_in(child, scene):
    (finding,) = wait_until(lambda: [f for f in deadlocks(child) if scene_of(f) == scene])
    return finding


def assert_cycle(finding, scene, bonds):
    cycle = [(member["name"], member["waits_for"]) for member in finding["cycle"]]
    first = cycle.index(min(cycle))
    assert cycle[first:] + cycle[:first] == [(f"{scene} {i}", b) for i, b in enumerate(bonds)]
    assert finding["certain"] == ("unowned_lock" not in bonds)
    assert finding["ongoing"]


@pytest.mark.once
@pytest.mark.usefixtures("children")  # so that they wait meanwhile
@pytest.mark.slow
def test_a_deadlock_is_found_among_thousands_of_idle_threads(spawn):
    child = spawn.profiled(STAGE + CROWD)
    assert_cycle(deadlock_in(child, "crowd"), "crowd", ["entered_lock", "entered_lock"])
    assert len(deadlocks(child)) == 1


@pytest.mark.parametrize("scene", CYCLES)
def test_a_cycle_is_named(children, scene):
    assert_cycle(deadlock_in(children["locks"], scene), scene, CYCLES[scene])


def test_each_member_has_the_line_where_it_waits(children):
    lines = textwrap.dedent(STAGE).split("\n")
    for member in deadlock_in(children["locks"], "with")["cycle"]:
        frame = member["stack"][functions_of(member).index("nested")]
        assert lines[frame["line"] - 1].endswith("# nested waits here")


def test_a_mutex_against_the_gil_is_named(children):
    assert_cycle(deadlock_in(children["gil"], "gil"), "gil", ["owned_lock", "gil"])


def test_nothing_else_is_named_and_nothing_twice(children):
    # The innocent began to wait first, so by now they have been judged too.
    child = children["locks"]
    wait_until(lambda: deadlock_in(child, "globals")["seconds"] > 6)
    assert sorted(map(scene_of, deadlocks(child))) == sorted(CYCLES)


def test_a_deadlock_that_is_broken_from_outside_ends(children):
    child = children["locks"]
    before = deadlock_in(child, "broken")
    child.expect("ready")
    child.send()
    wait_until(lambda: not deadlock_in(child, "broken")["ongoing"])
    assert deadlock_in(child, "broken")["id"] == before["id"]
    assert deadlock_in(child, "with")["ongoing"]
