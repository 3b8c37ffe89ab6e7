"""forks.py PACKAGE_DIRECTORY LIBASAN FORKS: the extension under ASan, through forks under load.

ASan's allocator takes no care over fork. So if one of our threads were running at that moment, the
child could inherit a held lock, and spin for ever when it starts a thread.
"""

import sys
import tempfile
from pathlib import Path

from clients import load

from harness import Spawner

# A free-threaded build has only mimalloc, in whose memory the leak check sees no pointer.
FINDS_LEAKS = "t" not in sys.abiflags

HOST = """
    import ctypes, os, signal, sys, threading
    import liveflame._native

    assert liveflame._native.__file__.startswith(sys.argv[2]), liveflame._native.__file__
    with open(liveflame._native.__file__, "rb") as module:
        assert b"__asan_report_load" in module.read()

    def work():
        sum(range(20_000))

    input("ready\\n")
    for number in range(1, int(sys.argv[1]) + 1):
        pid = os.fork()
        if pid == 0:
            signal.alarm(20)
            thread = threading.Thread(target=work)
            thread.start()
            thread.join()
            if number % 100 == 0:
                with liveflame.serve(port=0):
                    work()
                    assert liveflame.status()["pid"] == os.getpid()
            (sys.exit if number % 50 == 0 else os._exit)(0)
        work()
        status = os.waitpid(pid, 0)[1]
        assert status == 0, f"child {number} ended with wait status {status}"
    input("done\\n")
    # Now, while the interpreter still points to its own memory: it does not free all at exit.
    sys.exit("t" not in sys.abiflags and ctypes.CDLL(None).__lsan_do_recoverable_leak_check())
"""


def run(spawn, package, runtime, forks):
    environment = {
        "LD_PRELOAD": runtime,
        "PYTHONPATH": package,
        "PYTHONMALLOC": "malloc" if FINDS_LEAKS else "default",
        "PYTHONWARNINGS": "always",
        # A fork copies the page tables of the whole quarantine.
        "ASAN_OPTIONS": "leak_check_at_exit=0:quarantine_size_mb=16",
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }
    child = spawn.profiled(HOST, forks, package, options=["--hz", 1000], env=environment)
    child.expect("ready")
    with load(child, pause=0.002) as steps:
        child.send()
        child.expect("done", timeout=900)
    samples = child.status()["samples"]
    assert len(steps) > forks / 10, "the clients were hardly served"
    assert samples > forks / 10, "it hardly sampled"
    child.send()
    child.finish()
    leaks = "no leak" if FINDS_LEAKS else "leaks not counted"
    print(f"ok: {forks} forks, {len(steps)} requests and messages, {samples} samples, {leaks}")


def main():
    with tempfile.TemporaryDirectory() as directory:
        spawn = Spawner(Path(directory))
        try:
            run(spawn, *sys.argv[1:3], int(sys.argv[3]))
        finally:
            spawn.close()


if __name__ == "__main__":
    main()
