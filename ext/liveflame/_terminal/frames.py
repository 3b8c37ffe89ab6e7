"""How the commands spell what a reply holds."""

from __future__ import annotations

import time
from typing import Any, Dict

from liveflame._extension import extension

Json = Dict[str, Any]


def place(frame: Json) -> str:
    if not frame["file"]:
        return str(frame["function"])
    number = f":{frame['line']}" if frame["line"] else ""
    return f"{frame['function']} ({extension.short_file(frame['file'], frame['module'])}{number})"


def moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(seconds))
