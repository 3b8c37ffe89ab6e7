"""A command-driven program with operations, labels and a forked worker."""

import os
import sys
import threading
import time

from cpu_and_threads import burn, deliver, main

import liveflame


def price(seconds):
    burn(seconds)


def orders(seconds=0.03, count=10):
    for _ in range(count):
        with liveflame.operation("order"):
            price(seconds)


def dearer_orders():
    """Fewer calls than `orders`, of which each costs four times as much."""
    orders(0.12, 5)


def long_route():
    with liveflame.operation("GET /api/v2/organizations/{id}/warehouses/{id}/orders/{id}/refunds"):
        price(0.03)


def ask_the_bank():
    time.sleep(0.6)


def refund():
    with liveflame.operation("refund"), liveflame.label(tenant="acme"):
        deliver()
        ask_the_bank()


def hang():
    def export():
        with liveflame.operation("export"):
            threading.Event().wait()

    threading.Thread(target=export, daemon=True).start()


def two_traces():
    from opentelemetry.sdk.trace import TracerProvider

    tracer = TracerProvider().get_tracer(__name__)
    with tracer.start_as_current_span("orders"):
        orders()
    with tracer.start_as_current_span("refund"):
        refund()


def worker_job():
    burn(0.5)


def short_lived_worker():
    if os.fork() == 0:
        worker_job()
        sys.exit()
    os.wait()


def fork_worker():
    """Returns when the worker has done its work. It then lives as long as this process."""
    (worked, has_worked), (ended, has_ended) = os.pipe(), os.pipe()
    if os.fork() == 0:
        os.close(has_ended)
        worker_job()
        os.write(has_worked, b".")
        os.read(ended, 1)
        os._exit(0)
    os.read(worked, 1)


if __name__ == "__main__":
    main(globals())
