"""A command-driven program with a large call tree, or with one that never stops changing."""

import random
import sys
import threading

from cpu_and_threads import burn, main

DEPTH = 30
SOURCE = "def step_{0}(path):\n    return path.pop()(path) if path else burn(0.005)\n"
made = {"burn": burn}
for module in range(100):
    text = "".join(SOURCE.format(20 * module + number) for number in range(20))
    exec(compile(text, f"/srv/shop/module_{module}.py", "exec"), made)
STEPS = [made[f"step_{number}"] for number in range(2000)]


def new_path():
    """Paths share their first few calls, as a service's do. The outermost call is last."""
    return [random.choice(STEPS[: 3**level + 1]) for level in range(DEPTH)][::-1]


def walk_forever(choose):
    def walk():
        while True:
            path = list(choose())
            path.pop()(path)

    threading.Thread(target=walk, daemon=True).start()


def fixed_paths():
    paths = [new_path() for _ in range(4200)]
    turns = iter(range(sys.maxsize))
    walk_forever(lambda: paths[next(turns) % len(paths)])


def churn():
    walk_forever(new_path)


if __name__ == "__main__":
    main(globals())
