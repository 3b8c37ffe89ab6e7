"""The load: each shopper asks for one page at a time, and each kind of page has its rush hour."""

from __future__ import annotations

import http.client
import math
import random
import threading
import time
from urllib.parse import urlencode

from liveflame._demo.database import PRODUCTS, STYLES, THINGS
from liveflame._demo.web import APP_AGENT, CPU_HEADER

CROWD = 3
_DAY = 48.0  # seconds, in which every route has one rush
_CPU_SHARE = 0.3  # of one core, for all the routes together, however slow the machine
_ROUTES = (
    ("GET", "/search"),
    ("GET", "/"),
    ("GET", "/api/sales"),
    ("POST", "/checkout"),
    ("GET", "/product"),
    ("POST", "/login"),
    ("GET", "/thumbnail"),
    ("GET", "/api/products"),
)


def browse(port: int, closing: threading.Event) -> None:
    opened = time.monotonic()
    while not closing.is_set():
        began = time.monotonic()
        method, path = random.choices(_ROUTES, popularity(began - opened))[0]
        earned_at = began + visit(port, method, path) * CROWD / _CPU_SHARE
        closing.wait(max(earned_at - time.monotonic(), 0) + random.uniform(0.015, 0.045))


def popularity(seconds: float) -> list[float]:
    turns = (seconds / _DAY - number / len(_ROUTES) for number in range(len(_ROUTES)))
    return [1 + 8 * max(math.cos(turn * math.tau), 0) ** 6 for turn in turns]


def visit(port: int, method: str, path: str) -> float:
    """Returns the CPU seconds that it cost the shop."""
    fields = urlencode(
        {
            "id": random.randrange(PRODUCTS),
            "q": f"{random.choice(STYLES)[:-1]} {random.choice(THINGS)}s",
            "name": "shopper",
            "password": "open sesame",
        }
    )
    headers = {"User-Agent": APP_AGENT} if path.startswith("/api/") or random.random() < 0.2 else {}
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
    try:
        if method == "GET":
            connection.request(method, f"{path}?{fields}", headers=headers)
        else:
            connection.request(method, path, fields, headers)
        response = connection.getresponse()
        response.read()
        return float(response.getheader(CPU_HEADER, "0"))
    except (OSError, http.client.HTTPException):
        return 0.0  # the shop is closing, or gave up on us, as it does after Ctrl-Z
    finally:
        connection.close()
