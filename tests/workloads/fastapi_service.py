"""A FastAPI service on uvicorn and uvloop, with three faults. Prints its URL once it listens.

Truth: a request awaits `fetch_price` for 0.2 s and `load_cart` for 0.005 s; every 2 s one holds the
loop for 0.25 s in `write_audit_log`; and each leaves a task in `watch_order` that never ends.
"""

import asyncio
import socket
import time

import uvicorn
from fastapi import FastAPI

app = FastAPI()
watchers = set()
audits = [0.0]


async def load_cart():
    await asyncio.sleep(0.005)


async def fetch_price():
    await asyncio.sleep(0.2)


def write_audit_log():
    if time.monotonic() - audits[-1] > 2:
        audits.append(time.monotonic())
        time.sleep(0.25)


async def watch_order():
    await asyncio.Event().wait()


@app.get("/checkout")
async def checkout():
    await load_cart()
    await fetch_price()
    write_audit_log()
    watchers.add(asyncio.create_task(watch_order()))
    return {"paid": True}


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/checkout", flush=True)
    uvicorn.Server(uvicorn.Config(app, loop="uvloop", log_level="error")).run([listener])
