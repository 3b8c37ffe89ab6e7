"""Whether this interpreter, of all that inherit one environment, is profiled, and has the page.

Like `_loader.py`, this file may be run by its path in a Python that is not ours.
"""

import os
import sys

OWNER = "_LIVEFLAME_OWNER"  # the identity of the process that has the page
TICKET = "_LIVEFLAME_FAMILY"  # lets a spawned child join the page: see `_boot/workers.py`
# Under `run -- COMMAND`: the name of `_launch_watchdog.py`'s socket.
COMMAND = "_LIVEFLAME_RUN_COMMAND"
_OFF = ("0", "false", "no", "off")


def is_eligible() -> bool:
    return _is_main_interpreter() and not _is_launcher()


def may_join() -> bool:
    if TICKET not in os.environ or os.environ.get("LIVEFLAME", "").lower() in _OFF:
        return False
    is_code = getattr(sys, "argv", [])[:1] == ["-c"]
    return not (is_code and is_resource_tracker("self"))


def is_resource_tracker(pid: "int | str") -> bool:
    """It is a helper of `multiprocessing` that only waits, and would be the first to take over."""
    return b"multiprocessing.resource_tracker" in _read(f"{pid}/cmdline")


def may_start() -> bool:
    """Ask before the extension is loaded, which is how an owner is told from its exec."""
    return not _has_living_owner()


def claim() -> None:
    """Tell our descendants that the page is taken, if they would otherwise start by themselves."""
    if os.environ.get("LIVEFLAME") or COMMAND in os.environ:
        os.environ[OWNER] = identity(os.getpid())


def release() -> None:
    if os.environ.get(OWNER) == identity(os.getpid()):
        del os.environ[OWNER]
    os.environ.pop(TICKET, None)


def identity(pid: int) -> str:
    """The pid and its start time, since pids come round again. Empty once it has ended."""
    fields = _stat(pid)
    return f"{pid}:{int(fields[19])}" if fields and fields[0] not in b"ZX" else ""


def has_profiled_ancestor() -> bool:
    """For a child whose parent made it an environment of its own, without OWNER."""
    pid = os.getppid()
    while pid:
        try:
            threads = os.listdir(f"/proc/{pid}/task")
        except OSError:
            return False
        if any(_read(f"{pid}/task/{tid}/comm") == b"liveflame-serve\n" for tid in threads):
            return True
        fields = _stat(pid)
        pid = int(fields[1]) if fields else 0
    return False


def call_off_launch_watchdog(name: str) -> None:
    import _socket

    try:
        messenger = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
        try:
            messenger.sendto(b"!", _socket.MSG_DONTWAIT, "\0" + name)
        finally:
            messenger.close()
    except OSError:
        pass  # an earlier Python has done it


def _has_living_owner() -> bool:
    owner = os.environ.get(OWNER, "")
    pid = owner.partition(":")[0]
    if not pid.isdecimal() or identity(int(pid)) != owner:
        return False
    # An exec keeps the identity, and gives up the page. This process may be that very one.
    try:
        with open(f"/proc/{pid}/maps", "rb") as maps:
            return b"/liveflame/_native." in maps.read()
    except OSError:
        return int(pid) != os.getpid()


def _is_main_interpreter() -> bool:
    ask = getattr(sys.modules["_thread"], "_is_main_interpreter", None)
    if ask:
        return bool(ask())
    if "_signal" in sys.modules:  # only a main interpreter loads it before `site`
        return True
    try:
        interpreters = __import__("_xxsubinterpreters")
    except ImportError:
        return True
    return bool(interpreters.get_current() == interpreters.get_main())


def _is_launcher() -> bool:
    """Whether this is the `liveflame` command, which `site` has not begun to run yet."""
    arguments: list[str] = getattr(sys, "argv", None) or [""]
    if arguments[0] != "-m":
        return os.path.basename(arguments[0]) == "liveflame"
    words = _read("self/cmdline").split(b"\0")[: -len(arguments)]
    module = words[-1] if words else b""
    return (module.partition(b"m")[2] if module.startswith(b"-") else module) == b"liveflame"


def _stat(pid: int) -> "list[bytes]":
    return _read(f"{pid}/stat").rpartition(b")")[2].split()


def _read(name: str) -> bytes:
    try:
        with open("/proc/" + name, "rb") as file:
            return file.read()
    except OSError:
        return b""
