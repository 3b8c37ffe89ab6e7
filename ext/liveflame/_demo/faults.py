"""The mistakes that `--fault` plants. Each has one guilty line, which a comment names."""

from __future__ import annotations

import asyncio
import math
import random
import re
import threading
import time
from collections import deque

from liveflame._demo.database import PRODUCTS, Database

_RECALLED = [f"SKU-{number:05}" for number in range(PRODUCTS, 12_000)]
_PAST_SEARCHES = random.Random(1).choices(range(1 << 20), k=20_000)
_ADDRESS = re.compile(r"([a-z]+\.?)+@example\.com")
_MOST_LEAKED = 10_000
_SESSION_BYTES = 64 << 10
_SESSIONS: deque[bytes] = deque(maxlen=4096)  # a real leak would have no such end


def find_recalled_products() -> list[int]:
    """Runs for every request, and searches a list that should have been a set."""
    recalled = []
    for number in range(PRODUCTS):
        if f"SKU-{number:05}" in _RECALLED:  # fault: hot
            recalled.append(number)
    return recalled


def suggest_searches() -> list[int]:
    """A new feature of the search page, which sorts the whole log again for each suggestion."""
    suggestions = []
    for rank in range(40):
        suggestions.append(sorted(_PAST_SEARCHES)[rank])  # fault: regression
    return suggestions


def open_session() -> None:
    """Runs for every request, and nothing ever closes the session."""
    _SESSIONS.append(b"." * _SESSION_BYTES)  # fault: memory-leak


def ratings_one_by_one(database: Database) -> dict[int, dict[int, int]]:
    """Asks for each product's ratings by itself, where one query would do."""
    sql = "SELECT customer, stars FROM ratings WHERE product = ?"
    stars = {}
    for number in range(PRODUCTS):
        stars[number] = dict(database.query(sql, number))  # fault: repeated-query
    return stars


def print_label() -> None:
    """Waits for the printer without `await`, and so holds up every other task."""
    time.sleep(random.uniform(0.25, 0.4))  # fault: blocked-loop


async def fetch_exchange_rate() -> None:
    """Stands in for a call, with no timeout, to a service that is overloaded."""
    await asyncio.sleep(random.uniform(7, 8))  # fault: slow-await


async def await_signature(signed: asyncio.Event) -> None:
    await signed.wait()  # fault: task-leak


class Courier:
    """Starts a task for each parcel, to wait for a signature that nobody reports."""

    def __init__(self) -> None:
        self._waiting: deque[asyncio.Task[None]] = deque()

    def collect(self, parcels: int) -> None:
        for _ in range(parcels):
            name = f"signature-{random.randrange(10**6)}"
            self._waiting.append(asyncio.create_task(await_signature(asyncio.Event()), name=name))
        while len(self._waiting) > _MOST_LEAKED:  # a real leak would have no such end
            self._waiting.popleft().cancel()


def is_valid_address(address: str) -> bool:
    """The pattern backtracks on a long name with no `@`, and `re` keeps the GIL meanwhile."""
    return _ADDRESS.fullmatch(address) is not None  # fault: gil-hog


def check_subscribers(closing: threading.Event) -> None:
    """Each letter doubles the time, so the bad address is sized to take about two seconds."""
    letters = 18
    while not closing.is_set():
        began = time.thread_time()
        is_valid_address("x" * letters)
        took = max(time.thread_time() - began, 0.001)
        letters = min(letters + min(round(math.log2(2 / took)), 5), 32)
        closing.wait(6 if took > 1.1 else 0.01)


class Shelf:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.items = 100


def move_item(source: Shelf, target: Shelf) -> None:
    """Locks the shelves in the order given, so two moves in opposite directions never end."""
    with source.lock:
        time.sleep(0.2)
        with target.lock:  # fault: deadlock
            source.items -= 1
            target.items += 1


def move_stock(source: Shelf, target: Shelf, closing: threading.Event) -> None:
    while not closing.is_set():
        move_item(source, target)
