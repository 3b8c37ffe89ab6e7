"""A command-driven program whose threads fight for the GIL, and hang."""

import asyncio
import ctypes
import threading
import time
import zlib

from cpu_and_threads import main

accounts, ledger = threading.RLock(), threading.RLock()
stock, orders = threading.Lock(), threading.Lock()
both_hold_one = threading.Barrier(2)
both_took_one = threading.Barrier(2)


def start(name, work):
    threading.Thread(target=work, name=name, daemon=True).start()


def count_on():
    while True:
        sum(range(2000))


def sleep_forever():
    while True:
        time.sleep(60)


def rivals():
    start("sleeper", sleep_forever)
    for number in range(3):
        start(f"rival-{number}", count_on)


def squeeze():
    data = bytes(range(256)) * 4000
    while True:
        zlib.compress(data)
        time.sleep(0.01)


def squeezer():
    start("squeezer", squeeze)


def pay():
    with accounts:
        both_hold_one.wait()
        with ledger:
            pass


def audit():
    with ledger:
        both_hold_one.wait()
        with accounts:
            pass


def deadlock():
    start("payer", pay)
    start("auditor", audit)


def reserve():
    stock.acquire()
    both_took_one.wait()
    orders.acquire()


def cancel():
    orders.acquire()
    both_took_one.wait()
    stock.acquire()


def ownerless_deadlock():
    start("reserver", reserve)
    start("canceller", cancel)


async def block_the_loop():
    sleep_forever()


def blocked_loops():
    for number in range(2):
        start(f"loop-{number}", lambda: asyncio.run(block_the_loop()))


def spin_in_c():
    """Spins for a lock that it has already, through calls that keep the GIL."""
    libc = ctypes.PyDLL(None)
    lock = ctypes.byref(ctypes.c_int())
    libc.pthread_spin_init(lock, 0)
    libc.pthread_spin_lock(lock)
    libc.write(1, b"done\n", 5)  # the main thread will not run again to say so
    libc.pthread_spin_lock(lock)


def foreign_threads():
    """Keeps starting threads that run no Python, and that end before they can be found."""

    def churn():
        libc, thread, text = ctypes.CDLL(None), ctypes.c_ulong(), b"x" * 30_000_000
        while True:
            libc.pthread_create(ctypes.byref(thread), None, libc.strlen, text)
            libc.pthread_join(thread, None)

    start("churn", churn)


def hog():
    start("bystander", count_on)
    start("hog", spin_in_c)
    sleep_forever()


if __name__ == "__main__":
    main(globals())
