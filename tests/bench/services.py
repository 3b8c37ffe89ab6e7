"""Services to load: one JSON endpoint on FastAPI and on Flask, and `bookshop.py`."""

from __future__ import annotations

import socket
import threading
from typing import Any, Callable

import cue

Start = Callable[[], Callable[[], object]]


def measured(order: int) -> dict[str, Any]:
    cents = [(order * 31 + item * 17) % 9000 + 100 for item in range(200)]
    dearest = sorted(enumerate(cents), key=lambda pair: -pair[1])[:10]
    lines = [{"item": item, "price": f"{price / 100:.2f}"} for item, price in dearest]
    return {"order": order, "total": sum(cents), "lines": lines}


def listen(path: str = "/orders/7") -> socket.socket:
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    cue.say(url=f"http://127.0.0.1:{listener.getsockname()[1]}{path}")
    return listener


def run_fastapi() -> None:
    """Serves until a line comes."""
    import asyncio

    import uvicorn
    import uvloop
    from fastapi import FastAPI

    app = FastAPI()

    async def order(number: int) -> Any:
        return measured(number)

    async def until_told() -> None:
        told = asyncio.Event()
        asyncio.get_running_loop().add_reader(0, told.set)
        await told.wait()

    async def main() -> None:
        server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
        serving = asyncio.create_task(server.serve([listen()]))
        while not (server.started or serving.done()):
            await asyncio.sleep(0.01)
        cue.ready()
        await until_told()

    app.get("/orders/{number}")(order)
    loop = uvloop.new_event_loop()
    asyncio.set_event_loop(loop)  # which is how ddtrace learns of it
    loop.run_until_complete(main())


def run_gunicorn(workers: int, start_in_worker: Start) -> None:
    from flask import Flask

    app = Flask(__name__)
    app.get("/orders/<int:order>")(measured)
    _serve(app, listen(), start_in_worker, workers, 1)


def run_bookshop(threads: int, start_in_worker: Start, workers: int = 1) -> None:
    from bookshop import application

    _serve(application, listen("/api/books/"), start_in_worker, workers, threads)


def run_light(workers: int, start_in_worker: Start) -> None:
    run_bookshop(1, start_in_worker, workers)


def _fill_pool(pool: Any, threads: int) -> list[int]:
    """Makes all of a worker's threads now, so that they are known to be the program's."""
    together = threading.Barrier(threads)

    def enlist(_: int) -> int:
        together.wait()
        return threading.get_native_id()

    return list(pool.map(enlist, range(threads)))


def _serve(
    app: Any, listener: socket.socket, start_in_worker: Start, workers: int, threads: int
) -> None:
    """On gunicorn, until SIGTERM."""
    from gunicorn.app.base import BaseApplication

    stops: list[Callable[[], object]] = []

    def begin(worker: Any) -> None:
        stops.append(start_in_worker())
        cue.ready(_fill_pool(worker.tpool, threads) if threads > 1 else [])

    def end(server: object, worker: object) -> None:
        for stop in stops:
            stop()

    settings = {
        "bind": f"fd://{listener.detach()}",
        "workers": workers,
        "threads": threads,
        "loglevel": "error",
        "control_socket_disable": True,
        "post_worker_init": begin,
        "worker_exit": end,
    }

    class Service(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            for name, value in settings.items():
                self.cfg.set(name, value)

        def load(self) -> Any:
            return app

    Service().run()
