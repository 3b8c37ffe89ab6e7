"""From the id of an OpenTelemetry trace to its profile, with OpenTelemetry's own SDK."""

import http.client

import pytest

from calls import operations, wait_for_counts
from frameworks import COMMON, UVICORN, report_of, site_of
from harness import function_of, wait_until, weight_under

pytestmark = pytest.mark.once

SDK = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

trace.set_tracer_provider(TracerProvider())
tracer = trace.get_tracer("test")
"""
FASTAPI = """
import fastapi
from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor

app = fastapi.FastAPI()
FastAPIInstrumentor.instrument_app(app, exclude_spans=["receive", "send"])

def usual_work():
    return sum(range(3000))

async def planted_wait():
    await asyncio.sleep(0.3)

@app.get("/items/{id}")
async def item(id: int):
    if id:
        return usual_work()
    for _ in range(10):
        planted_fault()
        await asyncio.sleep(0)
    await planted_wait()
"""
TURNS = """
import time

def work(name, pause):
    with tracer.start_as_current_span(name) as span:
        print(name, f"{span.get_span_context().trace_id:032x}")
        while True:
            with tracer.start_as_current_span("step"):
                globals()[name]()
            yield pause()

def first(): sum(range(200_000))
def second(): sum(range(200_000))
"""
TASKS = """
import asyncio

async def run(name):
    for pause in work(name, lambda: asyncio.sleep(0)):
        await pause

async def main():
    await asyncio.gather(run("first"), run("second"))

asyncio.run(main())
"""
GREENLETS = """
import gevent
gevent.joinall([gevent.spawn(any, work(name, gevent.sleep)) for name in ("first", "second")])
"""


def functions_in(api, trace_id, mode="cpu"):
    reply = api.get("api/v1/profile", format="folded", mode=mode, trace_id=trace_id)
    lines = reply.body.decode().splitlines() if reply.status == 200 else ()
    return {function_of(frame) for line in lines for frame in line.rsplit(" ", 1)[0].split(";")}


@pytest.mark.parametrize("runner", [TASKS, GREENLETS], ids=["tasks", "greenlets"])
def test_what_takes_turns_on_one_thread_keeps_its_own_trace(spawn, runner):
    child = spawn.profiled(SDK + TURNS + runner)
    traces = dict(child.readline().split() for _ in range(2))
    wait_until(lambda: all(weight_under(child.folded(), name) > 100_000 for name in traces))
    for name, trace_id in traces.items():
        assert functions_in(child, trace_id) & set(traces) == {name}


@pytest.mark.slow
def test_the_one_slow_trace_among_5000_gives_that_request_alone(spawn):
    child = spawn.profiled(COMMON + SDK + FASTAPI + UVICORN)
    port = site_of(child).port
    slow_trace = "5107" * 8
    traceparent = f"00-{slow_trace}-{'1' * 16}-01"
    slow, usual = (http.client.HTTPConnection("127.0.0.1", port) for _ in range(2))
    for number in range(1, 5000):
        if number == 1000:
            slow.request("GET", "/items/0", headers={"traceparent": traceparent})
        usual.request("GET", f"/items/{number}")
        usual.getresponse().read()
    assert slow.getresponse().status == 200
    slow.close()
    usual.close()
    wait_for_counts(child, {"GET /items/{id}": 5000})

    calls = operations(child)["GET /items/{id}"]["slowest"]
    assert slow_trace in [call["trace_id"] for call in calls]
    assert weight_under(child.folded(), "usual_work")
    ours = {"planted_fault", "planted_wait", "usual_work"}
    assert functions_in(child, slow_trace) & ours == {"planted_fault"}
    assert functions_in(child, slow_trace, "wall") & ours == {"planted_fault", "planted_wait"}
    report = report_of(spawn, child, "--trace-id", slow_trace)
    assert "planted_fault" in report
    assert "usual_work" not in report
    assert f"only trace_id={slow_trace}" in report_of(spawn, child, "--trace-id", traceparent)
