"""A bounded load of HTTP and WebSocket clients, on a server that the caller started."""

import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from websockets.sync.client import connect

from harness import TIMEOUT, parse_folded


def _requests(api):
    for n in itertools.count():
        status = api.status()
        assert status["sampling"]
        assert status["memory_bytes"] <= status["memory_limit_bytes"], status
        yield
        assert api.threads()
        yield
        assert api.get("api/v1/profile", hz="junk").status == 400
        yield
        api.get("").ok()
        yield
        if n % 5 == 0:
            query = ({}, {"last": 10, "lines": "true"}, {"seconds": 0.1})[n // 5 % 3]
            parse_folded(api.get("api/v1/profile", format="folded", mode="wall", **query).ok().body)
            api.profile(mode="all", last=30)
            yield


def _streams(api):
    def open_stream(**query):
        url = api.url_of("api/v1/stream", **query).replace("http", "ws", 1)
        return connect(url, max_size=None, open_timeout=TIMEOUT, close_timeout=1)

    for n in itertools.count():
        with open_stream(mode=("cpu", "wall", "gil")[n % 3], last=5 + n % 3 * 20) as stream:
            first = json.loads(stream.recv(TIMEOUT))
            assert first["type"] == "snapshot"
            for later in range(1, 12):
                assert json.loads(stream.recv(TIMEOUT))["seq"] == first["seq"] + later
                yield


@contextmanager
def load(api, pause):
    """Runs the clients during the block, and gives a list whose length is their exchanges so far.

    The HTTP client waits `pause` seconds between requests. A client's failure is raised at the end.
    """
    stop = threading.Event()
    exchanges = []

    def run(client, pause):
        try:
            for exchange in client:
                exchanges.append(exchange)
                if stop.wait(pause):
                    return
        finally:
            client.close()

    with ThreadPoolExecutor() as pool:
        running = [pool.submit(run, _requests(api), pause), pool.submit(run, _streams(api), 0)]
        try:
            yield exchanges
        finally:
            stop.set()
    for client in running:
        client.result()
