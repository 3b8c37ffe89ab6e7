"""What the tests of the ways in share: programs, and environments other than the test's own."""

import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import liveflame
from harness import BANNER, WORKLOADS, Api, wait_until, weight_under

PACKAGE = Path(liveflame.__file__).parent
LIVEFLAME = Path(sys.executable).with_name("liveflame")
DEBIAN = "/usr/bin/python3"

SPIN = """
def spin():
    while True:
        pass
print("ready")
spin()
"""
IS_PROFILED = "import sys; print('liveflame._native' in sys.modules)"


def assert_profiles(api, pid, function="spin"):
    assert api.status()["pid"] == pid
    wait_until(lambda: weight_under(api.folded(mode="wall"), function))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def run(*words, **keywords):
    """The stdout of a command that must succeed."""
    words = list(map(str, words))
    done = subprocess.run(words, capture_output=True, text=True, check=False, **keywords)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def empty_environment(directory):
    """The interpreter of a new virtual environment of this version, without liveflame."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", directory], check=True)
    return directory / "bin/python"


def copy_of_package(directory, *, built=True):
    """A directory for PYTHONPATH. If not `built`, its build is for some other interpreter."""
    shutil.copytree(PACKAGE, directory / "liveflame")
    if not built:
        (extension,) = (directory / "liveflame").glob("_native.*.so")
        extension.rename(extension.with_name("_native.cpython-399-x86_64-linux-gnu.so"))
    return directory


def start_server(spawn, source, server, *words):
    """Profiles `server` with `source` as app.py. Returns its process and its address.

    `{fd}` in a word is the listening socket's descriptor.
    """
    (spawn.directory / "app.py").write_text(source)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fd = listener.fileno()
        words = [LIVEFLAME.with_name(server), *(word.format(fd=fd) for word in words)]
        page = spawn.command(LIVEFLAME, "run", "--port=0", "--", *words, pass_fds=[fd])
        return page, Api(f"http://127.0.0.1:{listener.getsockname()[1]}/")


def start_service(spawn, python, way="epoll", before=(), **keywords):
    child = spawn.command(*before, python, WORKLOADS / "attachable.py", way, **keywords)
    child.expect("ready")
    return child


def attach(spawn, service, *options, liveflame=LIVEFLAME, **keywords):
    """Returns the dashboard."""
    child = spawn.command(liveflame, "attach", "--port=0", *options, service.pid, **keywords)
    return Api(BANNER.fullmatch(child.finish()).group(1))


def assert_unharmed(service, *, profiled):
    service.send()
    service.expect(str(profiled))
    assert "\nTracerPid:\t0\n" in Path(f"/proc/{service.pid}/status").read_text()
    service.signal(signal.SIGTERM)
    service.finish()
