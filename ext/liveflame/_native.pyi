"""The C extension. Every function may be called from any thread."""

from types import ModuleType

def configure(
    hz: int | None,
    memory_limit: int | None,
    blocked_after: int | None,
    slow_after: int | None,
    capture: str | None,
    native: bool | None,
    /,
) -> None:
    """Change the settings that are not None or 0. The caller has checked their ranges.

    The two times are in microseconds.
    """

def follow_greenlets(package: ModuleType, has_run: bool, /) -> None:
    """List the package's greenlets from now on; if it `has_run`, those that exist too."""

def listen(
    host: str,
    port: int,
    or_next: bool,
    path: str,
    token: str,
    token_is_given: bool,
    certificate: bytes,
    key: bytes,
    registry: str,
    /,
) -> tuple[int, int]:
    """Open a listener, and return its handle and its port.

    Raises ValueError for a host that is no address, and OSError with the system's errno.
    """

def unlisten(handle: int, /) -> None:
    """Close a listener. One that is closed, or is the parent process's, is passed over."""

def call(method: str, path: str, parameters: list[tuple[str, str]], /) -> tuple[int, bytes]:
    """Make an API request inside the process, and return the HTTP status and the body."""

def facts() -> tuple[str, bool, int]:
    """What the sampler has found out, once it has been started.

    How it reads memory ("process_vm_writev", "process_vm_readv" or "pipe", from fastest to
    slowest); whether this kernel's CPU timers leave waits uninterrupted; the kernel's tick in Hz.
    """
