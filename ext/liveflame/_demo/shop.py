"""The demo's script: opens the shop, sends the shoppers in, and closes at Ctrl-C or SIGTERM.

Its arguments are `name=text`, for the options of `options.py`.
"""

from __future__ import annotations

import os
import signal
import sys
import threading

ENDINGS = {signal.SIGINT, signal.SIGTERM}

if __name__ == "__main__":
    # Before the slow imports. Every thread and worker inherits the mask, so an ending waits for
    # `sigwait` whenever it comes. Being blocked, it also reaches a container's first process.
    signal.pthread_sigmask(signal.SIG_BLOCK, ENDINGS)

from liveflame._demo import shoppers  # noqa: E402
from liveflame._demo.branch import open_branch, start_thread  # noqa: E402
from liveflame._demo.options import Plan  # noqa: E402
from liveflame._demo.web import WebServer  # noqa: E402


def main() -> None:
    plan = Plan(dict(word.split("=", 1) for word in sys.argv[1:]))
    server = WebServer(threads=4)
    if not plan.workers:
        with open_branch(server, plan):
            let_shoppers_in(server.port)
        return
    workers = [fork_worker(server, plan) for _ in range(plan.workers)]
    server.server_close()
    let_shoppers_in(server.port)
    for pid in workers:
        os.kill(pid, signal.SIGTERM)
    for pid in workers:
        os.waitpid(pid, 0)


def fork_worker(server: WebServer, plan: Plan) -> int:
    """Returns in the parent only. A worker also ends if its parent has been killed."""
    parent = os.getpid()
    pid = os.fork()
    if pid:
        return pid
    with open_branch(server, plan):
        while os.getppid() == parent and not signal.sigtimedwait(ENDINGS, 1):
            pass
    sys.exit()


def let_shoppers_in(port: int) -> None:
    closing = threading.Event()
    crowd = [
        start_thread(f"shopper-{number}", shoppers.browse, port, closing)
        for number in range(1, shoppers.CROWD + 1)
    ]
    print(f"A little shop is under load at http://127.0.0.1:{port}/.", end=" ")
    print("Open the dashboard to watch it work. Ctrl-C ends it.", flush=True)
    signal.sigwait(ENDINGS)
    closing.set()
    for thread in crowd:
        thread.join()


if __name__ == "__main__":
    main()
