"""Work goes to the caller that caused it: across greenlets, threads and compiled coroutines."""

import json
import subprocess
import time

import pytest

from harness import Api, parse_folded, wait_until, weight_under
from loops import GREENLET_ENV, by_name, seconds_by_chain, seconds_under, with_loop
from profiles import functions_of, record

# As SQLAlchemy's, for the interpreters on which that is not installed.
BRIDGE = """
    import greenlet

    async def greenlet_spawn(function):
        context = greenlet.greenlet(function)
        result = context.switch()
        while not context.dead:
            result = context.switch(await result)

    def await_(awaitable):
        return greenlet.getcurrent().parent.switch(awaitable)
"""

THROUGH_BRIDGE = """
    def load():
        burn(0.1)
        fetch()

    def fetch():
        print("waiting")
        await_(forever())

    async def report():
        await greenlet_spawn(load)

    async def main():
        await asyncio.create_task(report(), name="report")

    run(main())
"""


@pytest.mark.parametrize(
    "bridge",
    [
        BRIDGE,
        pytest.param(
            "\n    from sqlalchemy.util.concurrency import await_, greenlet_spawn",
            marks=pytest.mark.once,
        ),
    ],
    ids=["greenlet", "sqlalchemy"],
)
def test_a_bridged_greenlet_is_part_of_its_task(spawn, bridge):
    child = spawn.profiled(with_loop(bridge + THROUGH_BRIDGE), env=GREENLET_ENV)
    child.expect("waiting")
    chain = ["report", "greenlet_spawn", "load", "fetch", "await_", "forever"]
    wait_until(lambda: functions_of(by_name(child)["report"]) == chain)
    assert {task["kind"] for task in by_name(child).values()} == {"asyncio"}
    chains = [chain for chain in seconds_by_chain(child.folded(mode="cpu")) if "burn" in chain]
    assert {chain[-4:] for chain in chains} == {("report", "greenlet_spawn", "load", "burn")}


TWO_REQUESTS = """
    import contextvars, liveflame

    def work():
        time.sleep(0.5)

    async def query():
        await asyncio.sleep(0.5)

    async def request():
        began = time.monotonic()
        with liveflame.operation("GET /"):
            await query()
            await loop.run_in_executor(None, contextvars.copy_context().run, work)
            await asyncio.gather(query())
        return time.monotonic() - began

    async def main():
        return await asyncio.gather(request(), request())

    took = run(main())
    call = json.loads(liveflame.export("json", mode="all"))["operations"][0]["slowest"][0]
    for query in ({"label": "operation:GET /"}, {"operation_id": call["id"]}):
        print(json.dumps(liveflame.export("folded", mode="wall", **query).decode()))
    print(json.dumps(took))
"""


@pytest.mark.once
@pytest.mark.slow
def test_the_wall_time_of_an_operation_has_each_wait_once(spawn):
    lines = spawn.profiled(with_loop(TWO_REQUESTS)).finish().splitlines()
    by_label, by_id, took = map(json.loads, lines)
    for folded, calls, elapsed in ((by_label, 2, sum(took)), (by_id, 1, max(took))):
        chains = seconds_by_chain(parse_folded(folded))
        assert 0.8 * 1.5 * calls < sum(chains.values()) < 1.2 * elapsed
        assert seconds_under(chains, "query") > 0.7 * calls
        assert seconds_under(chains, "work") > 0.35 * calls


HANDOVERS = """
    import concurrent.futures, contextvars
    import liveflame

    def in_thread(seconds, pool=None):
        return loop.run_in_executor(pool, contextvars.copy_context().run, time.sleep, seconds)

    def in_bare_thread():
        return loop.run_in_executor(None, time.sleep, 0.8)

    def outside_operations():
        return contextvars.Context().run(loop.create_task, asyncio.sleep(0.8))

    async def queued():
        pool = concurrent.futures.ThreadPoolExecutor(1)
        await in_thread(0.2, pool)
        pool.submit(time.sleep, 0.4)
        await in_thread(0.2, pool)

    WAITS = {
        "in_thread": lambda: in_thread(0.8),
        "in_bare_thread": in_bare_thread,
        "queued": queued,
        "for_a_stranger": outside_operations,
        "wait_for_a_task": lambda: asyncio.wait([loop.create_task(asyncio.sleep(0.8))]),
        "wait_for_a_stranger": lambda: asyncio.wait([outside_operations()]),
        "wait_for_a_thread": lambda: asyncio.wait([in_thread(0.8)]),
        "wait_for_a_bare_thread": lambda: asyncio.wait([in_bare_thread()]),
    }

    async def call(name, wait):
        began = time.monotonic()
        with liveflame.operation(name):
            await wait()
        return time.monotonic() - began

    async def main():
        loop.set_default_executor(concurrent.futures.ThreadPoolExecutor(len(WAITS)))
        # The later calls get the slots of these, which have had a thread at work for them.
        await asyncio.gather(*(call("earlier", lambda: in_thread(0.2)) for _ in WAITS))
        return await asyncio.gather(*(call(*each) for each in WAITS.items()))

    for name, took in zip(WAITS, run(main())):
        folded = liveflame.export("folded", mode="wall", label=f"operation:{name}").decode()
        print(json.dumps([name, took, folded]))
"""


def test_a_wait_that_is_handed_over_counts_once_whoever_takes_it(spawn):
    lines = spawn.profiled(with_loop(HANDOVERS)).finish().splitlines()
    shares = {
        name: sum(seconds_by_chain(parse_folded(folded)).values()) / took
        for name, took, folded in map(json.loads, lines)
    }
    assert list(shares.values()) == pytest.approx([1] * 8, abs=0.3), shares


SERVE_APP = """
    import socket, threading, uvicorn

    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical"))
    threading.Thread(target=server.run, args=([listener],), daemon=True).start()
    print(listener.getsockname()[1])
    input()
"""

BEHIND_MIDDLEWARES = """
    import asyncio, time, warnings
    import anyio, fastapi

    warnings.simplefilter("ignore")
    from starlette.middleware.wsgi import WSGIMiddleware

    async def cause():
        await asyncio.sleep(1)

    async def pieces():
        yield "first"
        await cause()

    def legacy(environ, start_response):
        def cause():
            time.sleep(1)

        start_response("200 OK", [])
        yield b"first"
        cause()

    async def grouped():
        async with anyio.create_task_group() as group:
            group.start_soon(cause)

    async def middleware(request, call_next):
        return await call_next(request)

    app = fastapi.FastAPI()
    app.get("/streamed")(lambda: fastapi.responses.StreamingResponse(pieces()))
    app.get("/grouped")(grouped)
    app.mount("/mounted", WSGIMiddleware(legacy))
    app.middleware("http")(middleware)
    app.middleware("http")(middleware)
"""


@pytest.mark.once
@pytest.mark.slow
@pytest.mark.parametrize("path", ["streamed", "grouped", "mounted/"])
def test_a_wait_behind_the_middlewares_of_starlette_counts_once(spawn, path):
    child = spawn.profiled(BEHIND_MIDDLEWARES + SERVE_APP)
    service = Api(f"http://127.0.0.1:{child.readline()}/")
    began = time.monotonic()
    service.get(path).ok()
    took = time.monotonic() - began

    def ended():
        return [row for row in child.profile(mode="all")["operations"] if row["count"]]

    (operation,) = wait_until(ended)
    chains = seconds_by_chain(child.folded(mode="wall", label=f"operation:{operation['name']}"))
    assert seconds_under(chains, "cause") > 0.7
    assert sum(chains.values()) < 1.2 * took, chains


OUTLIVING = """
    import asyncio
    import fastapi, liveflame

    app = fastapi.FastAPI()
    heartbeats = []

    async def heartbeat():
        with liveflame.label(role="heartbeat"):
            await asyncio.Event().wait()

    @app.get("/connect")
    async def connect():
        heartbeats.append(asyncio.create_task(heartbeat()))
        with liveflame.operation("pool"):
            heartbeats.append(asyncio.create_task(heartbeat()))
        await asyncio.sleep(0)

    async def send_mail():
        with liveflame.label(role="mail"):
            await asyncio.sleep(0.5)

    @app.get("/order")
    async def order(later: fastapi.BackgroundTasks):
        later.add_task(send_mail)

    async def answer():
        with liveflame.operation("message"):
            await asyncio.sleep(0.5)

    @app.websocket("/chat")
    async def chat(client: fastapi.WebSocket):
        await client.accept()
        async for text in client.iter_text():
            await answer()
            await client.send_text(text)
"""


@pytest.mark.once
def test_a_task_that_outlives_its_call_adds_no_wall_time_to_it(spawn):
    from websockets.sync.client import connect

    child = spawn.profiled(OUTLIVING + SERVE_APP)
    address = f"127.0.0.1:{child.readline()}"
    service = Api(f"http://{address}/")

    def seconds(mode, operation, function):
        stacks = child.folded(mode=mode, label=f"operation:{operation}")
        return seconds_under(seconds_by_chain(stacks), function)

    idlers = [("GET /connect", "heartbeat"), ("pool", "heartbeat"), ("WEBSOCKET /chat", "chat")]
    service.get("connect").ok()
    with connect(f"ws://{address}/chat", proxy=None) as client:
        client.send("hello")
        client.recv()
        child.post("api/v1/reset").ok()
        service.get("order").ok()
        client.send("again")
        client.recv()
        wait_until(lambda: all(seconds("tasks", *idler) > 1 for idler in idlers))
        assert [seconds("wall", *idler) for idler in idlers] == pytest.approx([0, 0, 0], abs=0.1)
    assert seconds("wall", "GET /order", "send_mail") > 0.3
    assert seconds("wall", "message", "answer") > 0.3


POOL = """
    import os
    os.environ["POLARS_MAX_THREADS"] = "2"
    import numpy, polars

    numbers = polars.DataFrame({"a": numpy.arange(300_000)[::-1]})

    def costly():
        text = polars.col("a").cast(polars.String).str.replace_all(r"(\\d)(\\d)", "$2$1")
        numbers.lazy().select(text).sort("a").collect()

    import concurrent.futures, time
    idle = concurrent.futures.ThreadPoolExecutor(1)
    idle.submit(int).result()
    began = time.process_time()
    while time.process_time() - began < 1.5:
        costly()
    print(time.process_time() - began)
"""


@pytest.mark.once
@pytest.mark.slow
def test_the_threads_of_polars_work_for_the_call_that_waits(spawn):
    spent, profile = record(spawn, POOL)
    assert 0.7 * float(spent) < profile.seconds("cpu", "costly") < 1.1 * float(spent)
    assert any(below[-1].startswith("[threads: ") for below in profile.below("costly") if below)


@pytest.mark.once
@pytest.mark.slow
def test_the_threads_of_blas_work_for_the_call_beside_them(spawn):
    spent, profile = record(
        spawn,
        """
        import numpy, time

        matrix = numpy.random.rand(700, 700)

        def multiply():
            matrix @ matrix

        began = time.process_time()
        while time.process_time() - began < 1.5:
            multiply()
        print(time.process_time() - began)
        """,
        env={"OPENBLAS_NUM_THREADS": "2"},
    )
    assert 0.75 * float(spent) < profile.seconds("cpu", "multiply") < 1.15 * float(spent)


@pytest.mark.once
def test_a_native_thread_that_no_call_waits_for_goes_by_its_name(spawn):
    child = spawn.profiled(
        """
        import ctypes

        libc = ctypes.CDLL(None)
        lock, thread = ctypes.c_int(), ctypes.c_ulong()
        libc.pthread_spin_init(ctypes.byref(lock), 0)
        libc.pthread_spin_lock(ctypes.byref(lock))
        libc.prctl(15, b"spinner-7")  # PR_SET_NAME, which a new thread inherits
        libc.pthread_create(ctypes.byref(thread), None, libc.pthread_spin_lock, ctypes.byref(lock))
        libc.prctl(15, b"python")
        input()
        """
    )
    wait_until(lambda: child.folded(mode="cpu").get(("[threads: spinner]",), 0) > 200_000)


LATE_SPINNER = """
    #include <semaphore.h>

    void *spin_when_told(void *go) {
        for (sem_wait(go);;) {
        }
    }
"""


@pytest.mark.once
@pytest.mark.slow
def test_a_call_that_begins_to_wait_is_not_charged_for_what_a_pool_did_before(spawn):
    library = spawn.directory / "spinner.so"
    flags = ["-shared", "-fPIC", "-x", "c", "-", "-o", library]
    subprocess.run(["cc", *flags], input=LATE_SPINNER, text=True, check=True)
    waited, profile = record(
        spawn,
        f"""
        import ctypes, liveflame, time

        libc, go, never = ctypes.CDLL(None), (ctypes.c_long * 4)(), (ctypes.c_long * 4)()
        spin = ctypes.CDLL("{library}").spin_when_told
        libc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, spin, go)

        def wait():
            end = divmod(time.time_ns() + 50_000_000, 10**9)
            libc.sem_timedwait(never, (ctypes.c_long * 2)(*end))

        for _ in range(3):  # the sampler finds the thread, and then finds it idle
            liveflame.export("folded")
        libc.sem_post(go)
        time.sleep(0.2)
        began = time.monotonic()
        wait()
        print(time.monotonic() - began)
        """,
    )
    assert profile.seconds("cpu", "wait") < float(waited) + 0.1


GRPC = """
    import grpc

    async def handler(request, context):
        print("handling")
        await forever()

    async def main():
        server = grpc.aio.server()
        methods = {"Hang": grpc.unary_unary_rpc_method_handler(handler)}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Shop", methods)])
        port = server.add_insecure_port("127.0.0.1:0")
        await server.start()
        direct = [("grpc.enable_http_proxy", 0)]
        async with grpc.aio.insecure_channel(f"127.0.0.1:{port}", direct) as channel:
            await channel.unary_unary("/Shop/Hang")(b"")

    run(main())
"""


@pytest.mark.once
def test_a_handler_under_a_compiled_coroutine_has_task_time(spawn):
    child = spawn.profiled(with_loop(GRPC))
    child.expect("handling")
    chain = ["handler", "forever"]
    wait_until(lambda: chain in map(functions_of, by_name(child).values()))
    wait_until(lambda: weight_under(child.folded(mode="tasks"), "handler") > 100_000)
