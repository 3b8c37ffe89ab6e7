"""Starts an in-process profiler in the workload's interpreter. Each returns how to end it."""

from __future__ import annotations

import os
from typing import Callable

HZ = 100
_running: list[object] = []


def start(tool: str, mode: str, sink: str) -> Callable[[], object]:
    if tool == "liveflame":
        import liveflame

        return liveflame.serve(port=0, hz=HZ).close
    if tool == "ddtrace":
        return _ddtrace(sink)
    if tool in ("pyroscope", "pyroscope-stack"):
        return _pyroscope(tool == "pyroscope-stack", mode, sink)
    return lambda: None


def start_variant(tool: str, sink: str) -> None:
    """With its heap profiler. `TOOL-off` lacks that, and `liveflame-bare` its integrations too."""
    name, _, variant = tool.partition("-")
    is_on = variant not in ("off", "bare")
    if name == "liveflame":
        import liveflame

        liveflame.serve(port=0, hz=HZ, heap=is_on, integrations=variant != "bare")
    elif name == "ddtrace":
        _ddtrace(sink, heap=is_on)
    elif name == "pyroscope":
        _pyroscope(False, "cheapest", sink, heap=is_on)
    elif name == "memray":
        import memray

        nowhere = memray.FileDestination(os.devnull, overwrite=True, compress_on_exit=False)
        tracker = memray.Tracker(destination=nowhere, trace_python_allocators=variant == "python")
        _running.append(tracker.__enter__())


def _ddtrace(sink: str, heap: bool = False) -> Callable[[], object]:
    """The stack profiler, at a fixed rate, with nothing to talk to but the sink."""
    off = """
        DD_AGENTLESS_ENABLED DD_CRASHTRACKING_ENABLED DD_INSTRUMENTATION_TELEMETRY_ENABLED
        DD_REMOTE_CONFIGURATION_ENABLED DD_RUNTIME_METRICS_ENABLED DD_TRACE_ENABLED
        DD_TRACE_GIT_METADATA_ENABLED DD_TRACE_STARTUP_LOGS DD_TRACE_STATS_COMPUTATION_ENABLED
        DD_PROFILING_AGENTLESS DD_PROFILING_ENABLE_CODE_PROVENANCE DD_PROFILING_EXCEPTION_ENABLED
        DD_PROFILING_HEAP_ENABLED DD_PROFILING_LOCK_ENABLED DD_PROFILING_MEMORY_ENABLED
        DD_PROFILING_STACK_NATIVE_FRAMES DD_PROFILING_TIMELINE_ENABLED
        _DD_PROFILING_STACK_ADAPTIVE_SAMPLING_ENABLED
    """
    os.environ.update(dict.fromkeys(off.split(), "false"))
    if heap:
        os.environ.update(DD_PROFILING_HEAP_ENABLED="true", DD_PROFILING_MEMORY_ENABLED="true")
    # With both addresses given, it looks for no agent's socket.
    os.environ.update(DD_TRACE_AGENT_URL=sink, DD_DOGSTATSD_URL=sink.replace("http", "udp"))

    from ddtrace.internal.datadog.profiling import stack
    from ddtrace.profiling import Profiler

    profiler = Profiler(service="bench")
    profiler.start()
    _running.append(profiler)
    stack.set_interval(1 / HZ)
    return lambda: profiler.stop(flush=True)


def _pyroscope(
    stack_engine: bool, mode: str, sink: str, heap: bool = False
) -> Callable[[], object]:
    """It has no telemetry, and no address but this one."""
    import pyroscope

    engines = pyroscope.ProfilerImplementation
    if stack_engine:
        pyroscope.configure_experimental_stack_profiler(
            adaptive_sampling=False, cpu_timer_interval_ms=1000 // HZ
        )
    started = pyroscope.configure(
        application_name="bench",
        server_address=sink,
        sample_rate=HZ,
        oncpu=mode != "wall",
        mem_enabled=heap,
        gil_only=mode == "cheapest",
        cpu_implementation=engines.Stack if stack_engine else engines.PySpy,
    )
    if not started:
        raise RuntimeError("pyroscope.configure returned False")
    return pyroscope.shutdown
