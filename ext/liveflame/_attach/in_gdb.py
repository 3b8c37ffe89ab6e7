"""A script for gdb. It has the target's main thread load `thread.c`, and start its thread.

Those calls need libc's locks and none of Python's, so the main thread must not be stopped inside
malloc, the loader or a signal handler. We stop the target, look, and if the place is not known to
be safe, detach and try again. It never runs under gdb except for the calls, and we set no
breakpoint.
"""

from __future__ import annotations

import ctypes
import json
import os
import re
import select
import signal
import sys
import tempfile

import gdb  # type: ignore[import-untyped]

_JOB = json.loads(os.environ["_LIVEFLAME_JOB"])
_PID: int = _JOB["pid"]
_RETRY = 0.1
_DEPTH = 40

# System calls that libc makes with none of its own locks held: the forms of poll, select, epoll,
# sleep, accept, recv, wait and pause, and the restart of one. Then the numbers of read and futex.
_CALLS = {
    "x86_64": ("7 23 34 35 43 45 47 61 128 130 219 230 232 247 270 271 281 288 441", "0", "202"),
    "aarch64": ("22 72 73 95 101 115 128 133 137 202 207 212 242 260 441", "63", "98"),
}
_WAITS, _READ, _FUTEX = _CALLS.get(os.uname().machine, ("", "", ""))
_FUTEX_WAIT_BITSET = 9  # semaphores and conditions use it, and libc's own locks do not
_PTRACE_GETREGSET, _PTRACE_GETSIGMASK, _PTRACE_SETSIGMASK = 0x4204, 0x420A, 0x420B
_NT_PRSTATUS = 1
_IS_ARM = os.uname().machine == "aarch64"
_SVC = b"\x01\x00\x00\xd4"  # Arm's instruction for a system call
_RTLD_NOW = 2


def _read(name: str) -> str:
    with open(f"/proc/{_PID}/{name}", errors="surrogateescape") as file:
        return file.read()


def _system_call(thread: int) -> list[str]:
    try:
        return _read(f"task/{thread}/syscall").split()
    except OSError:
        return ["unknown"]


def _ptrace(request: int, thread: int, argument: int, data: object) -> None:
    """For what gdb has no command for. We are on the thread that traces."""
    ptrace = ctypes.CDLL(None, use_errno=True).ptrace
    ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_long, ctypes.c_void_p]
    if ptrace(request, thread, argument, data):
        raise OSError(f"ptrace: {os.strerror(ctypes.get_errno())}")


def _is_svc(address: int) -> bool:
    try:
        return bytes(gdb.selected_inferior().read_memory(address, len(_SVC))) == _SVC
    except gdb.MemoryError:
        return False


def _interrupted_call(thread: int) -> list[str]:
    """In the form of /proc. Arm's kernel forgets the call before the stop: it leaves the thread at
    the instruction if the call is to be made again, and otherwise after it."""
    if not _IS_ARM:
        return _system_call(thread)
    registers = (ctypes.c_uint64 * 34)()
    place = (ctypes.c_size_t * 2)(ctypes.addressof(registers), ctypes.sizeof(registers))
    _ptrace(_PTRACE_GETREGSET, thread, _NT_PRSTATUS, place)
    *general, sp, pc, _ = registers
    for after in (pc + len(_SVC), pc):
        if _is_svc(after - len(_SVC)):
            return [str(general[8]), *map(hex, (*general[:6], sp, after))]
    return ["unknown"]


def _is_waiting(thread: int, before: dict[int, list[str]]) -> bool:
    call = _interrupted_call(thread)
    if call[0] == _FUTEX:
        return int(call[2], 16) & 0x7F == _FUTEX_WAIT_BITSET
    if call[0] == _READ:  # malloc reads a file or two, but never blocks on them
        return call == before.get(thread)
    return call[0] in _WAITS.split()


def _mappings() -> list[tuple[range, str]]:
    rows = [line.split(None, 5) for line in _read("maps").splitlines()]
    return [
        (range(*(int(end, 16) for end in row[0].split("-"))), row[5])
        for row in rows
        if len(row) == 6
    ]


def _load_interpreter() -> None:
    """Before the stop, and from a copy that hides its DWARF, on which gdb would spend seconds."""

    def copy(path: str) -> str:
        hidden = tempfile.TemporaryFile()  # noqa: SIM115
        with open(path, "rb") as file:
            hidden.write(file.read().replace(b".debug_info\0", b".unread_inf\0"))
        hidden.flush()
        return f"/proc/{os.getpid()}/fd/{os.dup(hidden.fileno())}"

    gdb.execute(f"file {copy(f'/proc/{_PID}/exe')}", to_string=True)
    library = f"/proc/{_PID}/root{_JOB['interpreter']}"
    if os.readlink(f"/proc/{_PID}/exe") != _JOB["interpreter"] and os.path.exists(library):
        base = min(span.start for span, name in _mappings() if name == _JOB["interpreter"])
        gdb.execute(f"add-symbol-file {copy(library)} -o {base}", to_string=True)


class _Code:
    """The files of the stopped target. gdb reads only those that are needed, to keep it short."""

    def __init__(self) -> None:
        self._mappings = _mappings()
        self._seen = {"", _JOB["interpreter"], os.readlink(f"/proc/{_PID}/exe")}
        gdb.execute(r"sharedlibrary /\(libc\|libdl\|libpthread\)[-.]", to_string=True)

    def file_at(self, address: int) -> str:
        return next((name for span, name in self._mappings if address in span), "")

    def load(self, address: int) -> bool:
        """Whether gdb has learnt something new."""
        name = self.file_at(address)
        if name in self._seen:
            return False
        self._seen.add(name)
        library = gdb.solib_name(address)
        if library:
            gdb.execute("sharedlibrary " + re.sub(r"[^\w/-]", ".", library), to_string=True)
        return bool(library)


def _is_in_loader_or_handler(thread: gdb.InferiorThread, code: _Code) -> bool:
    thread.switch()
    frame = gdb.newest_frame()
    for _ in range(_DEPTH):
        address = frame.pc()
        name = os.path.basename(code.file_at(address))
        if frame.type() == gdb.SIGTRAMP_FRAME or name.startswith(("ld-", "ld64.")):
            return True
        if code.load(address):
            return _is_in_loader_or_handler(thread, code)
        frame = frame.older()
        if frame is None:
            break
    return False


def _bits(*signals: int) -> int:
    return sum(1 << (number - 1) for number in signals)


def _pending_signals() -> int:
    """Those that the main thread would run a handler for."""
    status = dict(line.split(":", 1) for line in _read("status").split("\n") if line)
    own, shared, caught, blocked = (
        int(status[name], 16) for name in ("SigPnd", "ShdPnd", "SigCgt", "SigBlk")
    )
    return (own | shared) & caught & ~blocked


def _handle_signals(how: str) -> None:
    for signals in ("all", "SIGINT"):
        gdb.execute(f"handle {signals} {how} pass", to_string=True)


def _give_signal_to_main_thread() -> None:
    """One that came during the stop would go to whichever thread we let go first, and leave the
    main thread, which alone runs Python's handlers, asleep. It stops again on taking it."""
    # gdb has its own use for the first and for those above 31, and the others can be withdrawn.
    unsure = _bits(signal.SIGTRAP, signal.SIGCONT, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
    if _pending_signals() & _bits(*range(1, 32)) & ~unsure:
        _threads()[-1].switch()
        gdb.execute("set scheduler-locking on")
        _handle_signals("stop")
        gdb.execute("continue", to_string=True)


def _threads() -> list[gdb.InferiorThread]:
    """The main one last."""
    return sorted(gdb.selected_inferior().threads(), key=lambda thread: thread.ptid[1] == _PID)


def _is_safe(before: dict[int, list[str]]) -> bool:
    """Leaves the main thread selected."""
    code = _Code()
    if any(_is_in_loader_or_handler(thread, code) for thread in _threads()):
        return False
    if _is_waiting(_PID, before):
        return True
    allocator = code.file_at(_value("(long)&malloc"))
    return bool(code.file_at(gdb.newest_frame().pc()) == _JOB["interpreter"] != allocator)


def _value(expression: str) -> int:
    return int(gdb.parse_and_eval(expression))


def _call(function: str | int, *arguments: str | int) -> int:
    types = ", ".join("char *" if isinstance(each, str) else "long" for each in arguments)
    texts = ", ".join(_quote(each) if isinstance(each, str) else str(each) for each in arguments)
    return _value(f"((long (*)({types or 'void'})){function})({texts})")


def _quote(text: str) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(text)) + '"'


def _swap_signal_mask(mask: int) -> int:
    """The main thread's."""
    old, new = ctypes.c_uint64(), ctypes.c_uint64(mask)
    for request, value in ((_PTRACE_GETSIGMASK, old), (_PTRACE_SETSIGMASK, new)):
        _ptrace(request, _PID, ctypes.sizeof(value), ctypes.byref(value))
    return old.value


def _reenter_wait() -> None:
    """On Arm the calls leave the main thread just before its system call. A signal's handler would
    run there, and the wait that it should have ended would begin afterwards."""
    if _IS_ARM and _is_svc(gdb.newest_frame().pc()):
        gdb.execute("set scheduler-locking on")
        gdb.execute("tcatch syscall", to_string=True)
        gdb.execute("continue", to_string=True)


def _check_registers() -> None:
    """Before gdb 14, a call on a processor with AMX fails half way, when it restores them."""
    if os.uname().machine == "x86_64":
        try:
            for _ in range(2):
                gdb.execute("set var $xmm15.v2_int64[0] ^= 1")
        except gdb.error:
            raise OSError(
                "it cannot write this processor's registers; use gdb 14 or later"
            ) from None


def _start_thread() -> None:
    errno_at = _call("__errno_location")
    errno = _value(f"*(int *){errno_at}")
    try:
        library = _call("dlopen", _JOB["library"], _RTLD_NOW)
        function = library and _call("dlsym", library, "lf_run_on_new_thread")
        if not function:
            raise OSError(gdb.parse_and_eval(f"(char *){_call('dlerror')}").string())
        # gdb passes a string in memory that it has the target malloc, and never frees.
        error = _call(function, _JOB["entry"]) & 0xFFFF
        if error:
            raise OSError(f"it could not start a thread: {os.strerror(error)}")
    finally:
        gdb.execute(f"set var *(int *){errno_at} = {errno}")


def _try_once() -> bool:
    threads = [int(name) for name in os.listdir(f"/proc/{_PID}/task")]
    before = {thread: _system_call(thread) for thread in threads}
    _handle_signals("nostop noprint")
    gdb.execute(f"attach {_PID}", to_string=True)
    try:
        gdb.execute("set language c")
        if not _is_safe(before) or _is_called_off(0):
            return False
        _check_registers()
        # A thread that is not waiting may hold a lock that the calls need, and must run meanwhile.
        all_wait = all(_is_waiting(thread.ptid[1], before) for thread in _threads())
        if _pending_signals() and not all_wait:
            return False
        gdb.execute(f"set scheduler-locking {'on' if all_wait else 'off'}")
        # A signal taken during a call would not interrupt the wait that we go back to. The three
        # left open are how a call returns to gdb.
        mask = _swap_signal_mask(~_bits(signal.SIGTRAP, signal.SIGSEGV, signal.SIGILL))
        try:
            _start_thread()
            _reenter_wait()
        finally:
            _swap_signal_mask(mask)
        return True
    finally:
        try:
            _give_signal_to_main_thread()
        finally:
            gdb.execute("detach", to_string=True)


def _is_called_off(patience: float) -> bool:
    return bool(select.select([0], [], [], patience)[0])


def _main() -> str:
    signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGHUP, signal.SIGINT, signal.SIGTERM))
    try:
        gdb.execute("set unwindonsignal on", to_string=True)
        gdb.execute("set exec-file-mismatch off")
        _load_interpreter()
        pause = 0.0
        while not _is_called_off(pause):
            if _try_once():
                return ""
            pause = min(pause + _RETRY / 4, _RETRY * 3)
        return "called off"
    except Exception as error:
        return "gdb failed: " + " ".join(str(error).split())


sys.stdout.write(f"\nliveflame-verdict:{_main()}\n")
