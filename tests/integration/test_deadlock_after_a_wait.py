"""A deadlock among threads that have been examined before, in a long wait that has since ended."""

import pytest

from harness import wait_until
from loops import findings

# The test asks for nothing meanwhile, so batches are rare. The workers wake, deadlock and become
# idle threads again, all between two batches. Each pair does so at another moment.
PROGRAM = """
    import threading, time

    def work(gate, first, second, meet):
        with gate, first:
            meet()
            with second:
                pass

    gates = []
    for _ in range(3):
        locks, meet = [threading.Lock(), threading.Lock()], threading.Barrier(2).wait
        gates.append([threading.Lock(), threading.Lock()])
        for gate, order in zip(gates[-1], (locks, locks[::-1])):
            gate.acquire()
            threading.Thread(target=work, args=(gate, *order, meet), daemon=True).start()
    time.sleep(4.5)  # the wait at the gates must be long enough to be examined
    for pair in gates:
        for gate in pair:
            gate.release()
        for _ in range(30):  # this thread, not a worker, is then the GIL's last holder
            time.sleep(0.01)
    print("deadlocked")
    input()
"""


@pytest.mark.once
@pytest.mark.slow
@pytest.mark.alone
def test_a_deadlock_that_follows_a_long_wait_is_found(spawn):
    child = spawn.profiled(PROGRAM)
    child.expect("deadlocked")
    wait_until(lambda: [f["kind"] for f in findings(child)].count("deadlock") == 3)
