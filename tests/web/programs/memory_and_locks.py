"""A command-driven program that keeps memory, and whose threads queue for a lock."""

import threading

from cpu_and_threads import main

import liveflame

MIB = 1 << 20
kept = []
ledger = threading.Lock()
may_leave = threading.Event()


def load_table():
    kept.append([b"t" * MIB for _ in range(40)])


def cache_pages():
    kept.append([b"p" * MIB for _ in range(100)])


def churn():
    for _ in range(300):
        len(b"c" * MIB)


def audit(has_lock):
    with ledger:
        has_lock.set()
        may_leave.wait()


def pay():
    with liveflame.operation("pay"), ledger:
        pass


def convoy():
    has_lock = threading.Event()
    threading.Thread(target=audit, args=(has_lock,), name="auditor", daemon=True).start()
    has_lock.wait()
    for number in range(3):
        threading.Thread(target=pay, name=f"payer-{number}", daemon=True).start()


if __name__ == "__main__":
    main(globals())
