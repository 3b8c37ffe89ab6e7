"""`liveflame start`, `stop` and `detach`."""

from __future__ import annotations

import time

from liveflame._terminal.screen import duration
from liveflame._terminal.target import Live, Query, Saved

_CLOSES_WITHIN = 15  # seconds; it may have files to write first


def control(command: str, target: Live | Saved, query: Query) -> str:
    """Each is for the whole service, whichever of its processes is named. Says what it did."""
    if isinstance(target, Saved):
        raise ValueError(f"{command} needs a running profiler, and {target.name} is a file")
    client = target.client
    client.check()
    reply = client.post(command, query)
    try:
        if command == "detach":
            pids = reply["detached"]
            _wait_until_closed(target)
            noun = "processes" if len(pids) > 1 else "process"
            return f"Detached from {noun} {', '.join(map(str, pids))}."
        service = f"{reply['command']} (pid {reply['pid']})"
        if not reply["sampling"]:
            return f"Stopped sampling {service}. What was sampled is kept."
        limit = f" for {duration(float(query['seconds']))}" if "seconds" in query else ""
        return f"Sampling {service} at {reply['hz']} Hz{limit}."
    except (LookupError, TypeError):
        raise client.not_liveflame() from None


def _wait_until_closed(target: Live) -> None:
    """So that an `attach` may follow at once. Behind a proxy it is the API that goes."""
    deadline = time.monotonic() + _CLOSES_WITHIN
    while time.monotonic() < deadline:
        try:
            target.client.check()
        except OSError:
            return
        time.sleep(0.05)
    raise OSError(f"{target.name} has agreed to detach, but still answers")
