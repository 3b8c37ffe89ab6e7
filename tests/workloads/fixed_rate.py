"""A control loop that keeps to absolute times, and so stays in step with the kernel's tick.

Each round has two steps of STEP seconds, and sleeps for what is left of it.
Truth, printed at exit as JSON: each step's CPU time.
Usage: fixed_rate.py [CPU_SECONDS] [ROUND] [STEP]
"""

import json
import sys
import time


def busy_until(deadline):
    while time.monotonic() < deadline:
        pass


def sense(deadline):
    busy_until(deadline)


def act(deadline):
    busy_until(deadline)


def main(cpu_seconds=4.0, length=0.02, step_length=0.002):
    used = {"sense": 0.0, "act": 0.0}
    start = time.monotonic()
    while sum(used.values()) < cpu_seconds:
        if length > 2 * step_length:
            time.sleep(length - (time.monotonic() - start) % length)
        began = time.monotonic()
        began -= (began - start) % length
        for number, step in enumerate((sense, act), 1):
            before = time.thread_time()
            step(began + step_length * number)
            used[step.__name__] += time.thread_time() - before
    print(json.dumps(used), flush=True)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
