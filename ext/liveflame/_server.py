"""`serve()`, and the servers that are open in this process."""

from __future__ import annotations

import _thread
import atexit
import os

from liveflame import _boot, _family, _greenlets
from liveflame._control import load_extension, start, stop
from liveflame._endpoint import banner, endpoint_for, explain, url_for
from liveflame._options import DEFAULT_MODE, Settings
from liveflame._output import Output
from liveflame._stderr import say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    from liveflame._endpoint import Endpoint


class _Process:
    """What a forked child must not inherit."""

    def __init__(self) -> None:
        # Re-entrant, since a signal handler may close a server in the middle of a call here.
        self.lock = _thread.RLock()
        self.servers: set[Server] = set()
        self.outputs: dict[Server, Output] = {}
        self.writes_at_exit = False


# The key covers a fork made in C, which runs no hook. The hook covers a pid that comes round again.
_processes: dict[int, _Process] = {}
os.register_at_fork(after_in_child=_processes.clear)


def _this_process() -> _Process:
    return _processes.setdefault(os.getpid(), _Process())


def _take_output() -> Output | None:
    """One that is still to be written."""
    try:
        return _this_process().outputs.popitem()[1]
    except KeyError:
        return None


class Server:
    """A dashboard and its API, from `serve()`. It stays open until `close()` or the exit."""

    def __init__(self, handle: int, url: str) -> None:
        self._handle = handle
        self._url = url

    @property
    def url(self) -> str:
        """The dashboard's address, such as `http://127.0.0.1:6160/`."""
        return self._url

    def close(self) -> None:
        """Free the port, and write the `output` if there is one.

        Closing the last server stops the sampling, and keeps the data. It does nothing the second
        time, or in a forked child. Raises OSError, once closed, if the output cannot be written.
        """
        from liveflame import _native

        process = _this_process()
        with process.lock:
            if self not in process.servers:
                return
            process.servers.discard(self)
            _native.unlisten(self._handle)
            if not process.servers:
                _family.release()
                stop()
            output = process.outputs.pop(self, None)
        if output:
            output.write()

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = "at" if self in _this_process().servers else "closed, was at"
        return f"<liveflame server {state} {self._url}>"


def serve(
    *,
    host: str | None = None,
    port: int | None = None,
    unix_socket: str | os.PathLike[str] | None = None,
    token: str | None = None,
    token_file: str | os.PathLike[str] | None = None,
    tls_cert: str | os.PathLike[str] | None = None,
    tls_key: str | os.PathLike[str] | None = None,
    hz: int | None = None,
    native: bool | None = None,
    paused: bool | None = None,
    capture: Literal["auto", "timer", "read"] | None = None,
    profiler_memory: int | str | None = None,
    children: bool | None = None,
    output: str | os.PathLike[str] | None = None,
    mode: Literal["cpu", "wall", "gil", "tasks"] | None = None,
    summary: bool | None = None,
    record_dir: str | os.PathLike[str] | None = None,
    blocked_after: float | str | None = None,
    slow_after: float | str | None = None,
) -> Server:
    """Serve the dashboard and the API, start sampling, and return at once.

    A keyword left as None comes from its variable `LIVEFLAME_<NAME>`, if that is set.

    host: an IPv4 or IPv6 address; 127.0.0.1 by default.
    port: 0 picks any; by default 6160, or the next free one.
    unix_socket: listen at this path instead.
    token, token_file: what callers must show; by default one is generated, and local callers
        need none.
    tls_cert, tls_key: PEM files, for https and wss.
    hz: samples a second, 1 to 1000; 100 at first.
    native: put native frames among the Python ones; off at first.
    paused: do not start sampling.
    capture: how running threads are read; `auto` at first.
    profiler_memory: the cap on all that is kept, in bytes or as text; "64MiB" at first.
    children: show child processes on this page too; on by default.
    output: a file to write at `close()`, or else at exit; its ending gives the format.
    mode: what an output of one mode holds; `cpu` by default.
    summary: print the text report to stderr at `close()`, or else at exit.
    record_dir: a folder in which to keep recent history, so that it outlives a kill.
    blocked_after: when an event loop counts as blocked, in seconds or as text; "100ms" at first.
    slow_after: when an operation counts as slow, likewise; "5s" at first.

    Raises ValueError for a wrong option, and OSError if the port or the file cannot be had.
    """
    keywords = dict(locals())
    return open_server(Settings(keywords, as_flags=False))


def check(settings: Settings) -> None:
    """Raise what `open_server` would, and leave nothing open."""
    _output_for(settings)
    load_extension()
    from liveflame import _native

    _native.unlisten(_listen(settings)[0])


def open_unless_open(flags: dict[str, str]) -> dict[str, object]:
    """For `attach`, which may be of another release: keep the name, the arguments and the reply."""
    process = _this_process()
    with process.lock:
        old = min(process.servers, key=lambda server: server._handle, default=None)
        server = old or open_server(Settings(flags, as_flags=True))
    return {"url": server.url, "new": not old}


def _output_for(settings: Settings) -> Output | None:
    name = settings.get("output")
    mode = settings.get("mode", DEFAULT_MODE)
    return Output(name, mode, settings.spelling("output")) if name else None


def open_server(settings: Settings) -> Server:
    output = _output_for(settings)
    load_extension()
    from liveflame import _native

    process = _this_process()
    with process.lock:
        # Listening is what fails, so it comes first: a refusal leaves the settings as they were.
        handle, url, endpoint = _listen(settings)
        try:
            _native.configure(
                settings.get("hz"),
                settings.get("profiler_memory"),
                round(settings.get("blocked_after", 0) * 1e6),
                round(settings.get("slow_after", 0) * 1e6),
                settings.get("capture"),
                settings.get("native"),
            )
            _greenlets.follow()
            if not settings.get("paused"):
                start()
        except BaseException:
            _native.unlisten(handle)
            raise
        server = Server(handle, url)
        process.servers.add(server)
        _family.claim()
        if output:
            process.outputs[server] = output
            if not process.writes_at_exit:
                process.writes_at_exit = True
                atexit.register(_boot.write_outputs, _take_output)
    for line in banner(endpoint, url):
        say(line)
    return server


def _listen(settings: Settings) -> tuple[int, str, Endpoint]:
    from liveflame import _native

    endpoint = endpoint_for(settings)
    try:
        handle, port = _native.listen(*endpoint)
    except (ValueError, OSError) as error:
        raise explain(error, settings, endpoint) from None
    return handle, url_for(settings, endpoint, port), endpoint
