"""Beside PyTorch's own profiler. It needs torch, so it has a target of its own."""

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
