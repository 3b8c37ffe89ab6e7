"""The shop's asyncio side: shoppers who follow parcels, a restocking round, and a packer."""

from __future__ import annotations

import asyncio
import random
from concurrent.futures import Future

import liveflame
from liveflame._demo import faults
from liveflame._demo.options import Plan

PARCELS = 20
SUPPLIERS = ("north", "south", "east", "west", "harbour")


class Warehouse:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._closed: Future[None] = Future()

    def run(self) -> None:
        asyncio.run(self.work())

    async def work(self) -> None:
        delivered = asyncio.Event()
        jobs = {f"parcel-{n}": follow_parcel(delivered) for n in range(PARCELS)}
        jobs.update(restocker=restock(self._plan), packer=pack_orders(self._plan))
        tasks = [asyncio.create_task(job, name=name) for name, job in jobs.items()]
        await asyncio.wrap_future(self._closed)
        for task in tasks:
            task.cancel()

    def close(self) -> None:
        self._closed.set_result(None)


async def follow_parcel(delivered: asyncio.Event) -> None:
    await delivered.wait()


async def restock(plan: Plan) -> None:
    while True:
        with liveflame.operation("restock"):
            await asyncio.gather(
                asyncio.create_task(collect_quotes(), name="quotes"),
                asyncio.create_task(count_shelves(), name="stocktake"),
            )
            await place_order(plan)


async def collect_quotes() -> None:
    await asyncio.gather(
        *(asyncio.create_task(ask_supplier(name), name=f"supplier-{name}") for name in SUPPLIERS)
    )


async def ask_supplier(name: str) -> None:
    with liveflame.label(supplier=name):
        await connect()
        await read_price_list()


async def connect() -> None:
    await asyncio.sleep(0.05)


async def read_price_list() -> None:
    await asyncio.sleep(random.uniform(0.3, 0.5))


async def count_shelves() -> None:
    await asyncio.sleep(0.3)


async def place_order(plan: Plan) -> None:
    if plan.has_begun("slow-await"):
        await faults.fetch_exchange_rate()
    await connect()


async def pack_orders(plan: Plan) -> None:
    courier = faults.Courier()
    while True:
        with liveflame.operation("pack order"):
            await fill_box()
            if plan.has_begun("blocked-loop"):
                faults.print_label()
        if plan.has_begun("task-leak"):
            courier.collect(parcels=80)


async def fill_box() -> None:
    await asyncio.sleep(random.uniform(0.7, 1.3))
