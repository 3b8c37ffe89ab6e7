"""The C extension. Every function may be called from any thread."""

from types import ModuleType
from typing import Callable

from liveflame._endpoint import Endpoint

def set_defaults(options: dict[str, int], /) -> None:
    """All those of server/model/options.h, for a profiler that is yet to be made."""

def configure(options: dict[str, int], /) -> None:
    """Change these options, and keep the others. The caller has checked their ranges."""

_Pairs = tuple[tuple[bytes, bytes], ...]

def convert(file: bytes, parameters: _Pairs, name: bytes = b"", /) -> tuple[int, bytes]:
    """A saved profile as `/api/v1/profile` would give it; server/api/convert.h has the codes."""

def diff(
    before: tuple[bytes, _Pairs, bytes], after: tuple[bytes, _Pairs, bytes], /
) -> tuple[int, bytes]:
    """Likewise the comparison of two, each given as the arguments of `convert`."""

def combine(*files: tuple[bytes, _Pairs, bytes]) -> tuple[int, bytes, bytes]:
    """Likewise several as one, and a line for each that could not be read."""

def group_findings(
    findings: tuple[tuple[str, int, bool, bool, int, int], ...], merges: bool, now: int, /
) -> list[tuple[int, int]]:
    """From each one's kind, group, `ongoing`, `certain`, start and microseconds: the index of the
    finding that leads each entry, and how many it stands for. The gravest comes first."""

def size(amount: int, /) -> str: ...
def lay_out(text: bytes, indent: int, width: int, wraps: bool, /) -> str:
    """Lines with no control character: broken at spaces, or else one that is cut in the middle."""

def columns_of(text: str, /) -> int: ...
def duration(microseconds: int, /) -> str: ...
def short_file(file: str, module: str, /) -> str: ...
def text_widths() -> tuple[int, int, int]:
    """The least, the default and the most."""

def modes() -> list[str]: ...
def formats() -> list[tuple[str, str, bool, bool]]:
    """Each one's name and extension, whether a file of it has every mode, and if it is binary."""

def follow_greenlets(package: ModuleType, has_run: bool, /) -> None:
    """List the package's greenlets from now on; if it `has_run`, those that exist too."""

def parse_token(text: bytes, source: str, /) -> str:
    """Without the white space around it. Raises ValueError, which names the `source`."""

def read_secret(path: bytes, longest: int, /) -> bytes:
    """A token's or a PEM file, as server/http/secret_files.h reads it. Raises OSError."""

def url_of(path: bytes, has_tls: bool, host: str, port: int, /) -> str:
    """A dashboard's address, without the token: the socket's, unless `path` is empty."""

def registry_places() -> tuple[tuple[str, ...], str]:
    """The usual folders of the entries for `liveflame ps`, and how their names begin."""

def listen(endpoint: Endpoint, /) -> tuple[int, int]:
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

def clock_origin(proposed: int, /) -> int:
    """The origin of the timeline. One that is not 0 is taken, unless the clock has been read."""

def enter(name: str, secret: str, founder: int, founder_pid: int, may_own: bool, /) -> None:
    """Leave any family, and join this one: as its owner if it has none and `may_own`."""

def set_failover(
    endpoint: Endpoint,
    page_options: bytes,
    identity: dict[str, bytes],
    recorder: dict[str, object],
    push: dict[str, str | bytes],
    /,
) -> None:
    """Tell the workers how to take the page over. In a worker it does nothing.

    The last three have the fields of lf_identity_options, lf_recorder_options and lf_push_options,
    and apply at once.
    """

def page_options() -> bytes:
    """The options of the family's page, as the owner has sent them; or nothing."""

def role() -> int:
    """0 if it is alone, 1 for the owner and 2 for a worker."""

def follow() -> bool:
    """In a forked child, join the parent's family. False if there is none, or that is done."""

def leave() -> None:
    """Leave the family. If this is the owner, the workers stop, and none takes over."""

def on_detach(forget: Callable[[], object], /) -> None:
    """Have it called after a detach, on a thread of its own. It is to call `finish_detach`."""

def finish_detach() -> bool:
    """Complete a detach that is under way. True once for each detach."""

def write_output(path: bytes, encoding: str, content: bytes, /) -> None:
    """Replace the file, whole or not at all; or with no path, print to stderr. Raises OSError."""

def follow_exec(variables: bytes, preload: bytes, /) -> bool:
    """Add these NAME=VALUE words to the environment of an exec: see ext/exec.h.

    Returns whether this program has the history of a launcher that exec'ed it.
    """

def add_cell(file: bytes, number: int, source: bytes, /) -> None:
    """Give a cell of IPython's its name and source."""

def add_integration_note(text: bytes, /) -> None:
    """Say in the status why an integration is off. The same text is listed once."""
