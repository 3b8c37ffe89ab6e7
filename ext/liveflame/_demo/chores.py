"""The shop's background threads."""

from __future__ import annotations

import queue
import threading
import time
from email.message import EmailMessage

import liveflame
from liveflame._demo.database import Database, Product
from liveflame._demo.pages import format_price


class Mailer:
    def __init__(self) -> None:
        self._outbox: queue.Queue[Product | None] = queue.Queue(maxsize=16)

    def send_receipt(self, product: Product) -> None:
        self._outbox.put(product)

    def run(self) -> None:
        for product in iter(self._outbox.get, None):
            with liveflame.operation("send receipt"):
                deliver(compose_receipt(product))

    def close(self) -> None:
        self._outbox.put(None)


def compose_receipt(product: Product) -> bytes:
    message = EmailMessage()
    message["From"] = "The shop <shop@example.com>"
    message["To"] = "A shopper <shopper@example.com>"
    message["Subject"] = f"Your {product.name}"
    message.set_content(f"Thank you. You paid {format_price(product.cents)}, and tax.")
    return message.as_bytes()


def deliver(message: bytes) -> None:
    """Stands in for a slow mail server. Nothing is sent."""
    time.sleep(len(message) / 10_000)


def tidy(database: Database, closing: threading.Event) -> None:
    while not closing.wait(5):
        database.forget_old_orders()
