"""The fixtures of the integration tests. See harness.py."""

import signal

import pytest

from harness import Spawner

# A shell's background job ignores these, and so would every child. A handler is not inherited.
for number in (signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, signal.default_int_handler)


def _spawning_in(directory):
    spawner = Spawner(directory)
    yield spawner
    spawner.close()


@pytest.fixture
def spawn(tmp_path):
    """Starts children in `tmp_path`, and ends them after the test."""
    yield from _spawning_in(tmp_path)


@pytest.fixture(scope="module")
def module_spawn(tmp_path_factory):
    """The same, for a child that the tests of one file share."""
    yield from _spawning_in(tmp_path_factory.mktemp("module"))


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    """An interpreter of this version that cannot import liveflame."""
    from launching import empty_environment

    return empty_environment(tmp_path_factory.mktemp("bare"))


@pytest.fixture(scope="session")
def with_callbacks(tmp_path_factory):
    """An `env` in which a child can import the C++ extension of workloads/callbacks.cpp."""
    from extension import build_callbacks

    return build_callbacks(tmp_path_factory.mktemp("callbacks"))
