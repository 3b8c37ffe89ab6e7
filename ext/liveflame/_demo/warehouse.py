"""The shop's asyncio side: shoppers who follow parcels, a restocking round, and one mistake."""

from __future__ import annotations

import asyncio
import random
import time
from concurrent.futures import Future

PARCELS = 200
SUPPLIERS = ("north", "south", "east", "west", "harbour")


class Warehouse:
    def __init__(self) -> None:
        self._closed: Future[None] = Future()

    def run(self) -> None:
        asyncio.run(self.work())

    async def work(self) -> None:
        delivered = asyncio.Event()
        jobs = {f"parcel-{n}": follow_parcel(delivered) for n in range(PARCELS)}
        jobs.update(restocker=restock(), packer=pack_orders())
        tasks = [asyncio.create_task(job, name=name) for name, job in jobs.items()]
        await asyncio.wrap_future(self._closed)
        for task in tasks:
            task.cancel()

    def close(self) -> None:
        self._closed.set_result(None)


async def follow_parcel(delivered: asyncio.Event) -> None:
    await delivered.wait()


async def restock() -> None:
    while True:
        await asyncio.gather(
            asyncio.create_task(collect_quotes(), name="quotes"),
            asyncio.create_task(count_shelves(), name="stocktake"),
        )


async def collect_quotes() -> None:
    await asyncio.gather(
        *(asyncio.create_task(ask_supplier(), name=f"supplier-{name}") for name in SUPPLIERS)
    )


async def ask_supplier() -> None:
    await connect()
    await read_price_list()


async def connect() -> None:
    await asyncio.sleep(0.4)


async def read_price_list() -> None:
    await asyncio.sleep(random.uniform(3, 4))


async def count_shelves() -> None:
    await asyncio.sleep(3)


async def pack_orders() -> None:
    while True:
        for _ in range(4):
            await fill_box()
        print_labels()


async def fill_box() -> None:
    await asyncio.sleep(random.uniform(1, 4))


def print_labels() -> None:
    """The mistake: it waits for the printer without `await`, and so holds up every other task."""
    time.sleep(random.uniform(0.15, 0.3))
