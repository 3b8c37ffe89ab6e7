"""backlog.py TICKET HZ SEED: stands in for a busy worker that has run for the last hour.

It joins the page that gave out the ticket, sends the whole hour at once, and ends. The records are
those of server/model/record.h, and the messages those of server/cluster/message.h.
"""

from __future__ import annotations

import random
import socket
import struct
import sys
import time
from importlib.metadata import version
from pathlib import Path

SECONDS, SECONDS_A_BATCH = 3540, 30
FUNCTIONS, TRUNK, THREADS, OPERATIONS = 1500, 24, 8, 20
BEGIN, FUNCTION, STACK, THREAD, SAMPLE, END, LABELS = 1, 2, 3, 4, 5, 10, 18
HELLO, BATCH = 1, 2
LOSSES = 8

# It tells its ticket and keeps a thread busy. It answers a line with that thread's CPU time, and
# the process's.
HOST = """\
import os, sys, threading, time

def busy():
    while True:
        for _ in range(20000):
            pass

thread = threading.Thread(name="busy", target=busy, daemon=True)
print(os.environ["_LIVEFLAME_FAMILY"])
input()
thread.start()
for line in sys.stdin:
    print(time.clock_gettime(time.pthread_getcpuclockid(thread.ident)), time.process_time())
"""


def with_an_hour(spawn, workers, hz, options=()):
    """A profiled `HOST`, and the pids of the workers whose hour it has."""
    host = spawn.profiled(HOST, options=options)
    ticket = host.readline()
    senders = [spawn.plain(Path(__file__), ticket, hz, seed) for seed in range(workers)]
    for sender in senders:
        sender.finish(timeout=100)
    host.send()
    return host, [sender.pid for sender in senders]


def record(kind, content):
    return struct.pack("II", kind, len(content)) + content + bytes(-len(content) % 8)


def definitions():
    for number in range(FUNCTIONS):
        name = b"Handler.method_%d" % number
        file = b"/srv/venv/lib/site-packages/lib/m%d.py" % (number // 10)
        yield record(FUNCTION, struct.pack("iI", 10, len(name)) + name + file)
    for number in range(OPERATIONS):
        yield record(LABELS, bytes(32) + b"operation\0GET /%d\0" % number)
    for number in range(THREADS):
        yield record(THREAD, struct.pack("II", 1 + number, 0) + b"pool-%d" % number)


def stacks():
    """A framework's trunk, and walks down a tree of lines that favour few of them."""
    trunk = b"".join(struct.pack("Ii", number, 11) for number in range(TRUNK))
    choose = random.Random(0)
    for _ in range(40000):
        operation = state = choose.randrange(OPERATIONS)
        frames = trunk
        for _ in range(choose.randint(4, 12)):
            state = (state * 2654435761 + 1 + (choose.random() < 0.2) * 40503) % 2**61
            frames += struct.pack("Ii", state % FUNCTIONS, 11 + state // FUNCTIONS % 16)
        yield 1 + operation, record(STACK, frames)


def batches(start, hz, seed):
    head = record(BEGIN, bytes(8)) + b"".join(definitions())
    known, choose, period = list(stacks()), random.Random(seed), 1000000 // hz
    sample = struct.Struct("=IIqIIIBBHqq")
    for second in range(0, SECONDS, SECONDS_A_BATCH):
        numbers, samples, now = {}, [], start + second * 1000000
        for labels, stack in choose.choices(known, k=SECONDS_A_BATCH * hz):
            now += period
            number = numbers.setdefault(stack, len(numbers))
            thread = 1 + int(choose.random() * THREADS)
            fields = (now, thread, number, labels, 0, 1, 0, period, period)
            samples.append(sample.pack(SAMPLE, sample.size - 8, *fields))
        end = record(END, struct.pack("qQ", now, len(samples)) + bytes(8 * LOSSES))
        yield b"".join([head, *numbers, *samples, end])


def main(ticket, hz, seed):
    name, secret, _, origin = ticket.split(":")[:4]
    now = int(time.monotonic() * 1e6) + int(origin)
    start = now - SECONDS * 1000000
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(f"\0liveflame-{name}")
        words = (version("liveflame").encode(), secret.encode(), b"backlog")
        link.sendall(record(HELLO, struct.pack("40s40s64sqIIQ32x", *words, start, 0, 0, 0)))
        for batch in batches(start, int(hz), int(seed)):
            link.sendall(record(BATCH, bytes(24) + batch))
        link.shutdown(socket.SHUT_WR)
        while link.recv(1 << 16):
            pass


if __name__ == "__main__":
    main(*sys.argv[1:])
