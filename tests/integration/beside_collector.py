"""Pushes to a real OpenTelemetry Collector, which is stopped and started again meanwhile.

It builds the Collector from its Go modules, which takes minutes, unless OTELCOL names one.
"""

import json
import os
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import ROOT, parse_folded, wait_until, weight_under
from launching import free_port

SERVICE = """
    import os, sys, threading, time
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider

    trace.set_tracer_provider(TracerProvider())
    kept = []

    def keep():
        kept.append(bytes([1]) * (64 << 20))

    def price():
        until = time.thread_time() + 0.5
        while time.thread_time() < until:
            sum(range(10000))

    def background():
        while not is_over.wait(0.02):
            sum(range(100000))

    is_over = threading.Event()
    thread = threading.Thread(target=background)
    thread.start()
    keep()
    while input():
        with trace.get_tracer("shop").start_as_current_span("checkout") as span:
            price()
        context = span.get_span_context()
        print(f"{context.trace_id:032x}", f"{context.span_id:016x}")
    is_over.set()
    thread.join()
"""


@pytest.fixture
def program(tmp_path):
    if os.environ.get("OTELCOL"):
        return os.environ["OTELCOL"]
    folder = shutil.copytree(Path(__file__).with_name("collector"), tmp_path / "collector")
    subprocess.run(["go", "build", "-mod=mod", "-o", "otelcol", "."], cwd=folder, check=True)
    return folder / "otelcol"


def samples_in(request):
    """Each one's type, functions from the leaf, link and value."""
    tables = request["dictionary"]
    strings = tables["stringTable"]

    def function_at(index):
        line = tables["locationTable"][index]["lines"][0]
        return strings[tables["functionTable"][line["functionIndex"]]["nameStrindex"]]

    for profile in request["resourceProfiles"][0]["scopeProfiles"][0]["profiles"]:
        kind = strings[profile["sampleType"]["typeStrindex"]]
        for sample in profile.get("samples", []):
            stack = map(function_at, tables["stackTable"][sample["stackIndex"]]["locationIndices"])
            link = tables["linkTable"][sample.get("linkIndex", 0)]
            ids = link.get("traceId"), link.get("spanId")
            yield kind, tuple(stack), ids, int(sample["values"][0])


@pytest.mark.timeout(1800)
def test_nothing_is_lost_or_repeated_across_a_restart(spawn, tmp_path, program):
    port = free_port()
    documented = (ROOT / "docs/fleet.md").read_text().split("service.profilesSupport")[1]
    config = documented.split("```yaml\n")[1].split("```")[0]
    config = config.replace("0.0.0.0:4318", f"127.0.0.1:{port}")
    (tmp_path / "config.yaml").write_text(config + "  telemetry: {metrics: {level: none}}\n")

    def start_collector():
        gate = "--feature-gates=service.profilesSupport"
        collector = spawn.command(program, gate, "--config=config.yaml")
        wait_until(lambda: "Everything is ready" in collector.stderr or collector.process.poll())
        assert collector.process.poll() is None, collector.stderr
        return collector

    def stop(collector):
        collector.signal(signal.SIGTERM)
        assert collector.wait() == 0

    def serve_a_request():
        child.send("go")
        return tuple(child.readline().split())

    collector = start_collector()
    options = ["--otlp-endpoint", f"http://127.0.0.1:{port}", "--service=shop", "--tag=zone=a"]
    child = spawn.profiled(SERVICE, options=[*options, "--output=all.folded"])
    spans = [serve_a_request()]
    wait_until(lambda: child.status()["pushes"], interval=0.5)
    stop(collector)
    spans.append(serve_a_request())
    wait_until(lambda: child.status()["push_note"], interval=0.5)
    collector = start_collector()
    wait_until(lambda: not child.status()["push_note"], timeout=60, interval=0.5)
    spans.append(serve_a_request())
    assert child.status()["lost"]["push"] == 0
    child.send()
    assert child.wait() == 0
    assert child.extra_stderr.count("\n") == 1
    stop(collector)

    requests = list(map(json.loads, (tmp_path / "profiles.jsonl").read_text().splitlines()))
    attributes = requests[0]["resourceProfiles"][0]["resource"]["attributes"]
    texts = requests[0]["dictionary"]["stringTable"]
    resource = {
        texts[a["keyStrindex"]]: texts[a["value"]["stringValueStrindex"]] for a in attributes
    }
    assert (resource["service.name"], resource["zone"]) == ("shop", "a")
    cpu, by_span = Counter(), Counter()
    for kind, stack, ids, value in (each for request in requests for each in samples_in(request)):
        if kind == "cpu":
            cpu.update(dict.fromkeys(stack, value))
            by_span[ids] += value * (stack[:2] == ("price", "<module>"))
    saved = parse_folded((tmp_path / "all.folded").read_text())
    for function in ("price", "background"):
        assert cpu[function] == weight_under(saved, function) * 1000
    assert set(+by_span) == set(spans)
    assert [by_span[ids] / 1e9 for ids in spans] == pytest.approx([0.5] * 3, abs=0.1)
    last = samples_in(requests[-1])
    held = sum(value for kind, stack, _, value in last if kind == "inuse_space" and "keep" in stack)
    assert held == pytest.approx(64 << 20, rel=0.05)
