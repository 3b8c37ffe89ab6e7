"""How the commands spell what a reply holds."""

from __future__ import annotations

import time
from typing import Any, Dict

from liveflame._extension import extension

Json = Dict[str, Any]


def place(frame: Json) -> str:
    context = frame.get("context")
    name = f"{context} {frame['function']}" if context else str(frame["function"])
    number = f":{frame['line']}" if frame["line"] else ""
    if context == "template":
        return name + number
    if not frame["file"] or context == "import":
        return name
    return f"{name} ({extension.short_file(frame['file'], frame['module'])}{number})"


def stack_in(profile: Json, index: int) -> list[Json]:
    """The frames of one of a JSON profile's stacks, outermost first."""
    frames = []
    while index >= 0:
        index, frame = profile["stacks"][index]
        frames.append(profile["frames"][frame])
    return frames[::-1]


def moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(seconds))
