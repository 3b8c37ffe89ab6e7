"""A worker goes silent while no client asks. It takes half a minute, so CI leaves it out."""

import os
import signal

from families import freeze, processes
from harness import wait_until
from test_deaths import start


def test_a_stopped_worker_is_reported_while_nobody_asks(spawn):
    parent, worker = start(spawn, "soon")
    freeze(worker)
    wait_until(lambda: f"silent_worker in pid {worker}" in parent.stderr, timeout=60)
    os.kill(worker, signal.SIGCONT)
    wait_until(lambda: not processes(parent)[worker]["silent"])
