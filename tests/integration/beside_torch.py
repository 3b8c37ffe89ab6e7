"""With PyTorch, and beside its own profiler. It needs torch, so it has a target of its own."""

from heaps import MIB, PAUSE, held_by, is_freed, is_near, step
from profiles import Profile
from test_neighbours import TWO_PERIODS

PROGRAM = """
import contextlib, torch

def multiply():
    return torch.ones(64, 64) @ torch.ones(64, 64)

@contextlib.contextmanager
def around():
    global theirs
    with torch.profiler.profile(with_stack=True) as theirs:
        multiply()
        yield
        multiply()

two_periods()
names = [event.name for event in theirs.events()]
print(names.count("aten::mm"), sum(name.endswith(": multiply") for name in names))
"""


def test_inside_torchs_profiler(spawn):
    child = spawn.plain(TWO_PERIODS + PROGRAM)
    profile = Profile(child.read_json(100))
    assert profile.seconds("wall", "blocked", "waiter") >= 0.25
    assert profile.seconds("cpu", "burn", "waiter") > 0.14
    child.expect("2 2")
    assert child.wait() == 0


TRAINING = """
import time, torch

class Ranker(torch.nn.Sequential):
    pass

def keep():
    return [torch.ones(1 << 18) for _ in range(100)]

def infer():
    model(batch)

torch.set_num_threads(2)
model, batch = Ranker(torch.nn.Linear(1024, 1024)), torch.ones(512, 1024)
kept, began = keep(), time.process_time()
while time.process_time() - began < 3:
    infer()
print(time.process_time() - began)
pause()
del kept
pause()
"""


def test_tensors_modules_and_threads_go_to_the_users_code(spawn):
    child = spawn.profiled(PAUSE + TRAINING)
    spent = float(child.readline(100))
    child.expect("paused")
    profile = Profile.of(child)
    assert 0.75 * spent < profile.seconds("cpu", "Ranker") < 1.15 * spent
    assert is_near(held_by(child, "keep"), 100 * MIB)
    step(child)
    assert is_freed(held_by(child, "keep"), 100 * MIB)
