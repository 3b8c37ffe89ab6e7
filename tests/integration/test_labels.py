"""`liveflame.label`: whose samples get a label, and what is done with too many."""

import importlib.util

import pytest

from calls import labels_under, operations
from harness import wait_until, weight_under
from profiles import with_burn

# Each case ends in a function of its own name, and waits there for good.
CASES = with_burn("""
    import asyncio, contextvars, enum, threading
    import greenlet
    from liveflame import label, operation

    never = threading.Event()
    arrived = threading.Semaphore(0)
    cases = []

    def park():
        arrived.release()
        never.wait()

    async def suspend():
        arrived.release()
        await asyncio.Event().wait()

    def case(function):
        cases.append(threading.Thread(target=function, daemon=True))

    @case
    def plain():
        with label(tenant="acme"):
            park()

    @case
    def nested():
        with label(tenant="acme", plan="free"), operation("job"), label(tenant="inner"):
            park()

    @case
    def restored():
        with label(tenant="acme"):
            try:
                with label(tenant="inner", plan="free"):
                    raise KeyError
            except KeyError:
                pass
            park()

    @case
    def left():
        with label(tenant="acme"):
            pass
        park()

    @label(tenant="acme")
    def in_decorated():
        park()

    case(in_decorated)

    class Plan(str, enum.Enum):
        FREE = "free"

    @case
    def odd_values():
        with label(shard=7, plan=Plan.FREE, empty="", text="名\\udc80\\0", long="é" * 500):
            park()

    @case
    def among_many_variables():
        with label(tenant="acme"):
            for number in range(2000):
                contextvars.ContextVar(str(number)).set(number)
            park()

    @case
    def only_other_variables():
        for number in range(2000):
            contextvars.ContextVar(str(number)).set(number)
        park()

    def holding(**labels):
        with label(**labels):
            yield

    @case
    def left_out_of_turn():
        first, second = holding(first=1), holding(second=2)
        next(first), next(second)
        first.close()
        park()

    @case
    def left_from_another_context():
        generator = holding(first=1)
        next(generator)
        contextvars.Context().run(generator.close)
        park()

    @label(tenant="generator")
    def items():
        yield

    @case
    def between_items():
        for _ in items():
            park()

    def in_copied_context():
        park()

    @case
    def copied():
        with label(tenant="acme"):
            context = contextvars.copy_context()
        context.run(in_copied_context)

    async def in_child_task():
        await suspend()

    async def in_sibling_task():
        await suspend()

    @label(tenant="decorated")
    async def in_decorated_coroutine():
        await suspend()

    def in_to_thread():
        park()

    async def to_thread(function):
        if hasattr(asyncio, "to_thread"):
            return await asyncio.to_thread(function)
        run = contextvars.copy_context().run
        return await asyncio.get_running_loop().run_in_executor(None, run, function)

    async def tasks():
        with label(tenant="acme"):
            labelled = asyncio.gather(in_child_task(), to_thread(in_to_thread))
        await asyncio.gather(labelled, in_sibling_task(), in_decorated_coroutine())

    case(lambda: asyncio.run(tasks()))

    def in_greenlet():
        with label(tenant="green"):
            greenlet.getcurrent().parent.switch()

    @case
    def beside_greenlet():
        other = greenlet.greenlet(in_greenlet)
        other.switch()
        park()

    for thread in cases:
        thread.start()
    for _ in range(len(cases) + 3):
        arrived.acquire()
    print("ready")

    def for_acme():
        burn(0.1)

    def for_globex():
        burn(0.1)

    input()
    with label(tenant="acme"):
        for_acme()
    with label(tenant="globex"):
        for_globex()
    print("done")
    input()
""")

ACME = {"tenant": "acme"}


@pytest.fixture(scope="module")
def cases(module_spawn):
    """Sampling begins once all are in place, so that none is seen on its way there."""
    child = module_spawn.profiled(CASES, options=["--paused"])
    child.expect("ready")
    child.post("api/v1/start").ok()
    return child


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("plain", ACME),
        ("nested", {"tenant": "inner", "plan": "free", "operation": "job"}),
        ("restored", ACME),
        ("left", {}),
        ("in_decorated", ACME),
        ("among_many_variables", ACME),
        ("only_other_variables", {}),
        ("left_out_of_turn", {"second": "2"}),
        ("left_from_another_context", {}),
        ("between_items", {}),
        ("in_copied_context", ACME),
        ("in_to_thread", ACME),
        ("beside_greenlet", {}),
    ],
)
def test_a_thread_has_the_labels_of_its_context(cases, function, expected):
    assert labels_under(cases, function) == [expected]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("in_child_task", ACME),
        ("in_sibling_task", {}),
        ("in_decorated_coroutine", {"tenant": "decorated"}),
        ("in_greenlet", {"tenant": "green"}),
    ],
)
def test_a_suspended_task_has_the_labels_of_its_context(cases, function, expected):
    assert labels_under(cases, function, "tasks") == [expected]


def test_any_value_becomes_valid_text_of_bounded_size(cases):
    (labels,) = labels_under(cases, "odd_values")
    text = labels.pop("text")
    assert text[0] == "名" and set(text[1:]) == {"\ufffd"}
    assert labels == {"shard": "7", "plan": "free", "empty": "", "long": "é" * 98 + "…"}


def test_a_filter_keeps_the_cpu_time_of_one_label(cases):
    cases.send()
    cases.expect("done")
    for tenant, other in [("acme", "globex"), ("globex", "acme")]:
        stacks = cases.folded(label=f"tenant:{tenant}")
        assert weight_under(stacks, f"for_{tenant}") > 0
        assert weight_under(stacks, f"for_{other}") == 0


def test_a_gevent_greenlet_keeps_its_labels_among_others(spawn):
    if not importlib.util.find_spec("gevent"):
        pytest.skip("gevent has no wheel for this interpreter")
    child = spawn.profiled(
        with_burn("""
        import gevent
        from liveflame import label

        @label(tenant="acme")
        def for_acme():
            while True:
                burn(0.0003), gevent.sleep(0.001)

        @label(tenant="globex")
        def for_globex():
            while True:
                burn(0.0003), gevent.sleep(0.001)

        gevent.joinall([gevent.spawn(for_acme), gevent.spawn(for_globex)])
        """)
    )
    for mode in ("cpu", "tasks"):
        for tenant in ("acme", "globex"):
            assert labels_under(child, f"for_{tenant}", mode) == [{"tenant": tenant}]


def test_what_is_beyond_a_cap_is_other(spawn):
    child = spawn.profiled("""
        import contextvars, threading
        from liveflame import label, operation

        def hold(function, block):
            context = contextvars.Context()
            context.run(block.__enter__)
            threading.Thread(target=context.run, args=(function,), daemon=True).start()

        def early_value(): threading.Event().wait()
        def late_value(): threading.Event().wait()
        def many_at_once(): threading.Event().wait()
        def late_key(): threading.Event().wait()

        in_use = [label(user=number) for number in range(250)]
        for block in in_use:
            contextvars.Context().run(block.__enter__)
        for number in range(20000):
            with label(user=number), operation(f"job {number}"):
                pass
        hold(early_value, label(user=249))
        hold(late_value, label(user=250))
        hold(many_at_once, label(**{f"key{number:02}": 1 for number in range(100)}))
        hold(late_key, label(key63=1))
        print("ready")
        input()
    """)
    child.expect("ready")
    assert labels_under(child, "early_value") == [{"user": "249"}]
    assert labels_under(child, "late_value") == [{"user": "[other]"}]
    kept = {f"key{number:02}": "1" for number in range(14)}
    assert labels_under(child, "many_at_once") == [{**kept, "[other]": "[other]"}]
    assert labels_under(child, "late_key") == [{"[other]": "[other]"}]
    wait_until(lambda: sum(row["count"] for row in operations(child).values()) == 20000)
    rows = operations(child)
    assert (len(rows), rows["[other]"]["count"]) == (501, 19500)
    assert child.status()["lost"]["label_limit"] > 0


def test_new_names_are_kept_after_a_flood_with_no_reset(spawn):
    child = spawn.profiled("""
        import threading, time
        from liveflame import label, operation

        for number in range(100_000):
            with label(user=number), operation(f"GET /item/{number}"):
                pass

        @operation("checkout")
        def checkout():
            with label(user="vip"):
                time.sleep(0.02)

        while True:
            checkout()
    """)
    wait_until(lambda: operations(child).get("checkout", {}).get("count"))
    for label in ("user:vip", "operation:checkout"):
        wait_until(lambda label=label: child.folded(mode="wall", label=label))
