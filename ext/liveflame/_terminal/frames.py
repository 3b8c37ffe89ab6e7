"""How the commands spell what a reply holds."""

from __future__ import annotations

import time
from typing import Any, Dict

Json = Dict[str, Any]


def short_file(frame: Json) -> str:
    """The part of the path that its module's name covers: `shop/cart.py`."""
    parts = frame["file"].split("/")
    count = frame["module"].count(".") + 1 + (parts[-1] == "__init__.py")
    return "/".join(parts[-count:])


def place(frame: Json, line: str = "line") -> str:
    if not frame["file"]:
        return str(frame["function"])
    number = f":{frame[line]}" if frame[line] else ""
    return f"{frame['function']} ({short_file(frame)}{number})"


def moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(seconds))
