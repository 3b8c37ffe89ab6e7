"""One process's share of the shop: its tables, its threads and its event loop."""

from __future__ import annotations

import threading
from contextlib import contextmanager
from typing import Callable, Iterator

from liveflame._demo import chores, faults
from liveflame._demo.database import Database
from liveflame._demo.options import Plan
from liveflame._demo.routes import Shop
from liveflame._demo.warehouse import Warehouse
from liveflame._demo.web import Router, WebServer


def start_thread(name: str, job: Callable[..., None], *args: object) -> threading.Thread:
    thread = threading.Thread(target=job, args=args, name=name, daemon=True)
    thread.start()
    return thread


@contextmanager
def open_branch(server: WebServer, plan: Plan) -> Iterator[None]:
    closing = threading.Event()
    database, mailer, warehouse = Database(), chores.Mailer(), Warehouse(plan)
    shop = Shop(database, mailer, plan)
    staff = [
        start_thread("acceptor", server.serve, Router(shop.routes(), shop.before_each)),
        start_thread("mailer", mailer.run),
        start_thread("janitor", chores.tidy, database, closing),
        start_thread("warehouse", warehouse.run),
    ]

    def begin(fault: str, job: Callable[..., None], *args: object) -> None:
        if not closing.wait(plan.delays[fault]):
            job(*args, closing)

    if "gil-hog" in plan.delays:
        staff.append(start_thread("newsletter", begin, "gil-hog", faults.check_subscribers))
    if "deadlock" in plan.delays:  # these two cannot be joined
        window, cellar = faults.Shelf(), faults.Shelf()
        start_thread("stocker", begin, "deadlock", faults.move_stock, cellar, window)
        start_thread("returns", begin, "deadlock", faults.move_stock, window, cellar)

    yield
    closing.set()
    server.close()
    mailer.close()
    warehouse.close()
    for thread in staff:
        thread.join()
