"""The shop's routes. Each spends its time in a way of its own."""

from __future__ import annotations

import hashlib
import json
import random
import time
from decimal import Decimal

from liveflame._demo import faults, images, pages, ranking, reports
from liveflame._demo.chores import Mailer
from liveflame._demo.database import Database, Product
from liveflame._demo.options import Plan
from liveflame._demo.web import Fields, Response, Routes


class Shop:
    def __init__(self, database: Database, mailer: Mailer, plan: Plan) -> None:
        self._database = database
        self._mailer = mailer
        self._plan = plan

    def routes(self) -> Routes:
        return {
            ("GET", "/"): self.home_page,
            ("GET", "/product"): self.product_page,
            ("GET", "/search"): self.search,
            ("GET", "/thumbnail"): self.thumbnail,
            ("GET", "/api/products"): self.product_feed,
            ("GET", "/api/sales"): self.sales_report,
            ("POST", "/login"): self.log_in,
            ("POST", "/checkout"): self.check_out,
        }

    def before_each(self) -> None:
        if self._plan.has_begun("hot"):
            faults.find_recalled_products()
        if self._plan.has_begun("memory-leak"):
            faults.open_session()

    def home_page(self, fields: Fields) -> Response:
        return as_page("Best sellers", self._database.best_sellers())

    def product_page(self, fields: Fields) -> Response:
        products = self._database.products()
        chosen = products[int(fields["id"])]
        similar = ranking.recommend(chosen.id, self._database.ratings())
        return as_page(f"Like the {chosen.name}", [products[number] for number in similar])

    def search(self, fields: Fields) -> Response:
        words = fields["q"][:40]
        if self._plan.has_begun("regression"):
            faults.suggest_searches()
        return as_page(f"Near {words}", ranking.fuzzy_search(words, self._database.products()))

    def thumbnail(self, fields: Fields) -> Response:
        photo = images.draw_photo(int(fields["id"]))
        return Response("image/png", images.encode_png(images.shrink(photo)))

    def product_feed(self, fields: Fields) -> Response:
        if self._plan.has_begun("repeated-query"):
            ratings = faults.ratings_one_by_one(self._database)
        else:
            ratings = self._database.ratings()
        products = self._database.products()
        return as_json([{**each._asdict(), "ratings": ratings[each.id]} for each in products])

    def sales_report(self, fields: Fields) -> Response:
        tree = reports.group_sales(self._database.products(), self._database.orders())
        return as_json(reports.summarise(tree, depth=2))

    def log_in(self, fields: Fields) -> Response:
        return as_json({"session": hash_password(fields["name"], fields["password"])})

    def check_out(self, fields: Fields) -> Response:
        bought = self._database.products()[int(fields["id"])]
        cents = add_tax(bought.cents)
        charge_card()
        self._database.add_order(bought.id, random.randrange(60), cents)
        self._mailer.send_receipt(bought)
        return as_json({"paid": cents})


def hash_password(name: str, password: str) -> str:
    """Uses the CPU without the GIL, so it shows in `cpu` and not in `gil`."""
    return hashlib.pbkdf2_hmac("sha256", password.encode(), name.encode(), 20_000).hex()


def add_tax(cents: int) -> int:
    return round(cents * Decimal("1.19"))


def charge_card() -> None:
    """Stands in for a payment provider's reply."""
    time.sleep(random.uniform(0.02, 0.05))


def as_page(title: str, products: list[Product]) -> Response:
    return Response("text/html; charset=utf-8", pages.render_page(title, products).encode())


def as_json(value: object) -> Response:
    return Response("application/json", json.dumps(value, indent=1).encode())
