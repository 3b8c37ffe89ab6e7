"""A service that knows nothing of liveflame. Its main thread waits in the way that argv[1] names.

Another thread answers each byte on stdin with whether liveflame is loaded. SIGTERM ends it.
"""

import asyncio
import ctypes
import os
import select
import signal
import socket
import sys
import threading
import time


def wait_in_epoll():
    asyncio.new_event_loop().run_forever()


def wait_in_select():
    select.select([], [], [])


def wait_in_accept():
    socket.create_server(("127.0.0.1", 0)).accept()


def wait_in_sleep():
    time.sleep(1000)


def wait_in_lock():
    threading.Event().wait()


def wait_in_read():
    os.read(os.pipe()[0], 1)


def wait_in_c():
    ctypes.CDLL(None).pause()


def wait_in_loop():
    while True:
        pass


def wait_in_malloc():
    while True:
        blocks = [bytes(600 + size) for size in range(100)]
        del blocks


def wait_in_gil():
    """Keeps the GIL until there is a byte on stdin."""
    ctypes.PyDLL(None).read(0, ctypes.create_string_buffer(1), 1)


def wait_in_spin_lock():
    """Runs in libc for ever, where no stop is safe."""
    lock, libc = ctypes.c_int(), ctypes.CDLL(None)
    libc.pthread_spin_init(ctypes.byref(lock), 0)
    libc.pthread_spin_lock(ctypes.byref(lock))
    libc.pthread_spin_lock(ctypes.byref(lock))


def wait_in_handler():
    """Inside a C signal handler, which could have interrupted anything."""
    libc = ctypes.CDLL(None)
    libc.signal(signal.SIGUSR1, libc.pause)
    libc["raise"](signal.SIGUSR1)


def echo():
    while os.read(0, 1):
        print("liveflame" in sys.modules)


def main(way):
    ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)  # PR_SET_PTRACER, for Yama
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    if way == "gil":
        print("ready")
        wait_in_gil()
        way = "sleep"
    threading.Thread(target=echo, daemon=True).start()
    print("ready")
    globals()[f"wait_in_{way}"]()
    print("the wait was cut short")
    os._exit(1)


main(sys.argv[1])
