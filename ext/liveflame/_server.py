"""`serve()`, and the servers that are open in this process."""

from __future__ import annotations

import _thread
import os

from liveflame import _family, _greenlets, _integrations
from liveflame._boot import workers
from liveflame._control import start, status, stop
from liveflame._endpoint import banner, endpoint_for, explain, url_for
from liveflame._extension import extension
from liveflame._identity import identity_for_c
from liveflame._options import Settings
from liveflame._output import RecorderOptions
from liveflame._stderr import say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal, Mapping, Sequence

    from liveflame._endpoint import Endpoint

    # The address, the options as text, the service with its tags, and the files.
    Failover = tuple[Endpoint, bytes, dict[str, bytes], RecorderOptions]


class _Process:
    """What a forked child must not inherit."""

    def __init__(self) -> None:
        # Re-entrant, since a signal handler may close a server in the middle of a call here.
        self.lock = _thread.RLock()
        self.servers: dict[Server, Failover] = {}  # oldest first


# The key covers a fork made in C, which runs no hook. The hook covers a pid that comes round again.
_processes: dict[int, _Process] = {}
os.register_at_fork(after_in_child=_processes.clear)


def _this_process() -> _Process:
    return _processes.setdefault(os.getpid(), _Process())


def _forget_if_detached() -> None:
    """Python's part of a detach. The claim stays, so that no new child opens a page of its own."""
    process = _this_process()
    with process.lock:
        if extension.finish_detach():
            process.servers.clear()
            os.environ.pop(_family.TICKET, None)
            _integrations.uninstall()


def _expect_detach() -> None:
    """Before each way into a family or a page."""
    _forget_if_detached()
    extension.on_detach(_forget_if_detached)


def _page_options() -> dict[str, str]:
    """The options of the family's page, and its `url`. Empty if this process has not been told."""
    words = os.fsdecode(extension.page_options()).split("\0")
    return dict(zip(words[::2], words[1::2]))


def _set_failover(servers: list[Failover]) -> None:
    """The page is the oldest server's, and the folder and receiver the newest's that has one."""
    recorders = [each for *_, each in reversed(servers)]
    recording = next((each for each in recorders if each.folder), recorders[0])
    recorder = {
        "folder": recording.folder,
        "limit": recording.limit,
        "is_quiet": any(each.is_quiet for each in recorders),
        "outputs": b"".join(output.words for each in recorders for output in each.outputs),
    }
    push = next((each.push for each in recorders if each.push), {})
    endpoint, page_options, identity, _ = servers[0]
    extension.set_failover(endpoint, page_options, identity, recorder, push)


def _unlisten(handle: int) -> None:
    """For a server that is not among the process's. With the last one, the family ends."""
    others = list(_this_process().servers.values())
    if others:
        _set_failover(others)
    else:
        extension.leave()
        _family.release()
    extension.unlisten(handle)


class Server:
    """A dashboard and its API, from `serve()`. It stays open until `close()` or the exit."""

    def __init__(self, handle: int, url: str, options: dict[str, str] | None = None) -> None:
        self._handle = handle
        self._options = options
        self._url = url

    @property
    def url(self) -> str:
        """The dashboard's address, such as `http://127.0.0.1:6160/`."""
        return self._url

    def close(self) -> None:
        """Free the port, and write the `output` if there is one.

        Closing the last server stops the sampling, and keeps the data. It does nothing the second
        time, or in a worker, which does not own the page. Raises OSError, once closed, if the
        output cannot be written.
        """
        process = _this_process()
        with process.lock:
            if self not in process.servers:
                return
            *_, recorder = process.servers.pop(self)
            _unlisten(self._handle)
            if not process.servers:
                stop()
        recorder.write_outputs()

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = "at" if self in _this_process().servers or not self._handle else "closed, was at"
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
    heap: bool | None = None,
    integrations: bool | None = None,
    paused: bool | None = None,
    capture: Literal["auto", "timer", "perf", "read"] | None = None,
    profiler_memory: int | str | None = None,
    children: bool | None = None,
    service: str | None = None,
    tag: Mapping[str, str] | Sequence[str] | None = None,
    output: str | os.PathLike[str] | None = None,
    mode: Literal["cpu", "wall", "gil", "tasks", "heap", "alloc", "contention"] | None = None,
    summary: bool | None = None,
    record_dir: str | os.PathLike[str] | None = None,
    record_limit: int | str | None = None,
    otlp_endpoint: str | None = None,
    log_findings: bool | None = None,
    blocked_after: float | str | None = None,
    slow_after: float | str | None = None,
) -> Server:
    """Serve the dashboard and the API, start sampling, and return at once.

    The keywords are the options of `liveflame run`, whose `--help` has their meanings and defaults.
    One left as None comes from its variable `LIVEFLAME_<NAME>`, if that is set. A size is bytes or
    text such as "64MiB", and a time is seconds or text such as "100ms". The `output` and the
    `summary` are written at `close()`, or else at exit.

    Called again with the same port and options, it returns the server that is open.
    In a worker, a call that asks for nothing but what its family's page has returns that page.
    Raises ValueError for a wrong option, and OSError if the port or the file cannot be had.
    """
    keywords = dict(locals())
    return open_server(Settings(keywords, as_flags=False))


def check(settings: Settings) -> None:
    """Raise what `open_server` would, and leave nothing open."""
    RecorderOptions(settings)
    extension.unlisten(_listen(settings)[0])


def open_unless_open(flags: dict[str, str]) -> dict[str, object]:
    """For `attach`, which may be of another release: keep the name, the arguments and the reply."""
    process = _this_process()
    with process.lock:
        _expect_detach()
        old = next(iter(process.servers), None) or _family_page({})
        server = old or open_server(Settings(flags, as_flags=True))
    return {"url": server.url, "new": not old, "ticket": os.environ.get(_family.TICKET, "")}


def join_if_alone(ticket: str) -> dict[str, object]:
    """For `attach` too, in a descendant of the process that it was asked for."""
    process = _this_process()
    with process.lock:
        _expect_detach()
        if process.servers or extension.role() != workers.ALONE:
            if os.environ.get(_family.TICKET) == ticket:
                return {"new": False}
            raise RuntimeError("it has a dashboard of its own")
        if status()["sampling"]:
            raise RuntimeError("it has started liveflame by itself")
        os.environ[_family.TICKET] = ticket
        is_wanted = _family.may_join()
        if is_wanted and join():
            return {"new": True}
        del os.environ[_family.TICKET]
    raise RuntimeError("the dashboard is out of its reach" if is_wanted else "it has LIVEFLAME=0")


def _family_page(asked: dict[str, str]) -> Server | None:
    """The page that this process is already on, if it has all that is asked for."""
    if _this_process().servers or extension.role() == workers.ALONE or asked.get("port") == "0":
        return None
    try:
        status()  # by its reply, the owner has sent its options, or the news that it has closed
    except RuntimeError:
        pass
    page = _page_options()
    if asked.get("port") == page.get("real_port"):
        page["port"] = asked.get("port", "")
    return Server(0, page["url"]) if page.get("url") and asked.items() <= page.items() else None


def join() -> bool:
    """Become a worker of the family that started this process, if that has an owner."""
    _expect_detach()
    ticket = workers.Ticket.inherited()
    if not ticket:
        return False
    # The settings are the owner's, so this process's variables do not apply.
    return bool(ticket.enter(Settings(ticket.flags, as_flags=True, variables=False), may_own=False))


def open_or_join(settings: Settings) -> None:
    """For the processes of one command, which may start side by side: the first has the page."""
    _expect_detach()
    ticket = workers.Ticket.inherited() if settings.get("children") else None
    role = ticket.enter(settings, may_own=True) if ticket else workers.ALONE
    if role == workers.WORKER:
        return
    try:
        _open(settings)
    except BaseException:
        if role:
            extension.leave()
        raise


def open_server(settings: Settings) -> Server:
    _expect_detach()
    asked = {k: text for k, text in settings.texts().items() if not settings.is_from_variable(k)}
    return _family_page(asked) or _already_open(settings) or _open(settings)


def _already_open(settings: Settings) -> Server | None:
    """The server that this very call has opened before, as when a notebook's cell is run again."""
    if not (settings.is_set("port") and settings.get("port")):
        return None
    process = _this_process()
    with process.lock:
        server = next((each for each in process.servers if each._options == settings.texts()), None)
        if server and not settings.get("paused"):
            start()
    return server


def _open(settings: Settings) -> Server:
    recorder = RecorderOptions(settings)
    process = _this_process()
    with process.lock:
        # Listening is what fails, so it comes first: a refusal leaves the settings as they were.
        handle, endpoint = _listen(settings)
        url = url_for(settings, endpoint)
        page = {**settings.texts(), "url": url, "real_port": str(endpoint["port"])}
        words = "\0".join(word for pair in page.items() for word in pair)
        failover = endpoint, os.fsencode(words), identity_for_c(settings), recorder
        try:
            if extension.role() == workers.WORKER:
                extension.leave()
            extension.configure(settings.for_c())
            _greenlets.follow()
            _integrations.configure(settings.get("integrations"))
            if not process.servers:
                _found_family(settings)
            _set_failover([*process.servers.values(), failover])
            if not settings.get("paused"):
                start()
        except BaseException:
            _unlisten(handle)
            raise
        server = Server(handle, url, settings.texts())
        process.servers[server] = failover
        recorder.prepare_for_exit()
    for line in banner(endpoint, url):
        say(line)
    return server


def _found_family(settings: Settings) -> None:
    _family.claim()
    if extension.role() == workers.OWNER:
        return
    os.environ.pop(_family.TICKET, None)
    if settings.get("children"):
        ticket = workers.Ticket.new(settings)
        if ticket.enter(settings, may_own=True):
            os.environ[_family.TICKET] = ticket.text
        else:
            say("child processes are not profiled: there is no Unix socket to be had for them")


def _listen(settings: Settings) -> tuple[int, Endpoint]:
    """The listener's handle, and its endpoint with the real port."""
    endpoint = endpoint_for(settings)
    try:
        handle, endpoint["port"] = extension.listen(endpoint)
    except (ValueError, OSError) as error:
        raise explain(error, settings, endpoint) from None
    endpoint["or_next"] = False
    return handle, endpoint
