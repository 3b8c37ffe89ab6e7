"""The shop's tables, in SQLite. One connection serves every worker, so they queue for its lock."""

from __future__ import annotations

import random
import sqlite3
import threading
from itertools import product as combinations
from typing import Any, NamedTuple

from liveflame._operations._calls import SQLITE, begin_query

STYLES = "brass copper enamel folding linen maple pocket rustic striped walnut".split()
THINGS = "basket blanket compass kettle lantern notebook satchel stool teapot umbrella".split()
PRODUCTS = len(STYLES) * len(THINGS)
KEPT_ORDERS = 1500

_SCHEMA = """
CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT, kind TEXT, cents INTEGER);
CREATE TABLE ratings (product INTEGER, customer INTEGER, stars INTEGER);
CREATE TABLE orders (id INTEGER PRIMARY KEY, product INTEGER, customer INTEGER, cents INTEGER);
"""


class Product(NamedTuple):
    id: int
    name: str
    kind: str
    cents: int


class Database:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._connection = sqlite3.connect(":memory:", check_same_thread=False)
        self._connection.executescript(_SCHEMA)
        pick = random.Random(1).randrange
        for number, (style, thing) in enumerate(combinations(STYLES, THINGS)):
            row = (number, f"{style} {thing}", thing, pick(500, 9000))
            self.query("INSERT INTO products VALUES (?, ?, ?, ?)", *row)
        for _ in range(KEPT_ORDERS):
            number, customer = pick(PRODUCTS), pick(60)
            self.query("INSERT INTO ratings VALUES (?, ?, ?)", number, customer, pick(1, 6))
            self.add_order(number, customer, pick(500, 9000))

    def query(self, sql: str, *values: object) -> list[Any]:
        """Tells the profiler of the query, as the integrations do for an ORM."""
        with self._lock, self._connection:
            scope = begin_query(sql, SQLITE)
            try:
                return self._connection.execute(sql, values).fetchall()
            finally:
                if scope:  # none while sampling is stopped
                    scope.leave()

    def products(self) -> list[Product]:
        return [Product(*row) for row in self.query("SELECT * FROM products ORDER BY id")]

    def best_sellers(self) -> list[Product]:
        rows = self.query(
            "SELECT products.* FROM products JOIN orders ON product = products.id"
            " GROUP BY products.id ORDER BY count(*) DESC"
        )
        return [Product(*row) for row in rows]

    def ratings(self) -> dict[int, dict[int, int]]:
        """Stars, by product and customer."""
        stars: dict[int, dict[int, int]] = {number: {} for number in range(PRODUCTS)}
        for number, customer, given in self.query("SELECT * FROM ratings"):
            stars[number][customer] = given
        return stars

    def orders(self) -> list[tuple[int, int, int]]:
        return self.query("SELECT product, customer, cents FROM orders")

    def add_order(self, number: int, customer: int, cents: int) -> None:
        self.query("INSERT INTO orders VALUES (NULL, ?, ?, ?)", number, customer, cents)

    def forget_old_orders(self) -> None:
        self.query("DELETE FROM orders WHERE id <= (SELECT max(id) FROM orders) - ?", KEPT_ORDERS)
