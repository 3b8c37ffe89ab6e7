"""Works for as many seconds as each line of stdin says, then rests and prints what it has done."""

import gc
import itertools
import json
import os
import random
import subprocess
import sys
import threading
import time
import warnings
from collections import Counter, deque

import liveflame

# The names repeat and the lines never do: some CPythons keep every function's name for ever.
NAMES = [f"generated_{n}_{'x' * (n % 60)}" for n in range(2000)]
LINES = itertools.count(1)
done = Counter()
recent = deque(maxlen=4)


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(200))


def allocate_and_burn():
    recent.append(bytes(100_000))  # heap samples with ever new stacks
    burn(0.004)


def call(rest):
    return rest[0](rest[1:]) if rest else allocate_and_burn()


def run_generated_code():
    functions = []
    for name in random.sample(NAMES, random.randrange(1, 120)):
        names = {"co_name": name}
        if hasattr(call.__code__, "co_qualname"):
            names["co_qualname"] = name
        code = call.__code__.replace(co_firstlineno=next(LINES), **names)
        functions.append(type(call)(code, globals()))
    with liveflame.operation(name), liveflame.label(line=str(next(LINES))):
        call(functions)
    done["functions"] += len(functions)


def run_thread():
    thread = threading.Thread(target=burn, args=(0.002,))
    thread.start()
    thread.join()
    done["threads"] += 1


def run_children():
    pid = os.fork()
    if pid == 0:
        run_thread()
        os._exit(0)
    assert os.waitpid(pid, 0)[1] == 0
    subprocess.run(["true"], check=True)
    done["forks"] += 1
    gc.collect()  # a free-threaded build frees functions only then


def repeat(work, pause, end):
    while time.monotonic() < end:
        work()
        time.sleep(pause * random.uniform(0.5, 1.5))


warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)  # it is, without us too
# The tables of names and label values are filled at once, so that they do not pass for a leak.
for name in NAMES:
    with liveflame.operation(name), liveflame.label(line=str(next(LINES))):
        pass
print("ready")
for line in sys.stdin:
    end = time.monotonic() + float(line)
    jobs = [(run_thread, 0.03, end), (run_generated_code, 0.05, end)]
    workers = [threading.Thread(target=repeat, args=job) for job in jobs]
    for worker in workers:
        worker.start()
    repeat(run_children, 0.4, end)
    for worker in workers:
        worker.join()
    print(json.dumps(done))
