"""Where the benchmark's environments are, and the seclusion in which its children run."""

from __future__ import annotations

import fcntl
import os
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Iterator

from harness import WORKLOADS, Spawner

HERE = Path(__file__).resolve().parent
COMMON, NEWEST = "3.13", "3.15"  # what every peer supports; what has `profiling.sampling`
_KEPT = ("PATH", "HOME", "LANG", "TMPDIR", "CHROMIUM")
_SECLUDED = "BENCH_HAS_OWN_NETWORK"
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


class Rig:
    """`folder` is what `make bench-install` fills."""

    def __init__(self, folder: Path, scale: float) -> None:
        self.folder = folder
        self.scale = scale

    def program(self, name: str, python: str = COMMON) -> Path:
        return self.folder / python / "venv/bin" / name

    def austin(self) -> list[object]:
        """Its wheel needs glibc 2.38, so it runs on conda-forge's."""
        (loader,) = self.folder.glob("glibc/*/sysroot/lib64/ld-linux-*.so.?")
        return [loader, "--library-path", loader.parent, self.program("austin")]

    @contextmanager
    def spawner(self, limit: float) -> Iterator[Spawner]:
        """Its children are killed after `limit` seconds, which ends every wait for them."""
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "run").mkdir()  # the spawner puts a registry beside it
            with closing(Spawner(Path(folder) / "run")) as spawn:
                deadline = time.monotonic() + limit
                watchdog = threading.Timer(limit, spawn.close)
                watchdog.start()
                try:
                    yield spawn
                except Exception as error:
                    if time.monotonic() < deadline:
                        raise
                    raise TimeoutError(f"it was not done after {limit:.0f} s") from error
                finally:
                    watchdog.cancel()


def seclude() -> bool:
    """Runs this program again in a network namespace of its own, if the kernel allows one."""
    if _SECLUDED in os.environ:
        with socket.socket() as handle:
            fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
        return True
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    if subprocess.run([*unshare, "true"], stderr=subprocess.DEVNULL, check=False).returncode == 0:
        os.environ[_SECLUDED] = "1"
        os.execvp("unshare", [*unshare, sys.executable, *sys.argv])
    return False


def clear_environment() -> None:
    """No proxy, agent's address or profiler's option of the user's reaches a child."""
    kept = {name: os.environ[name] for name in _KEPT if name in os.environ}
    os.environ.clear()
    os.environ.update(kept, PYTHONPATH=str(WORKLOADS))
