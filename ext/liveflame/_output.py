"""What a run leaves behind: the `output` file, the `summary`, the record folder and pushes.

They are checked here. At the exit the extension writes them by itself, since Python may be stuck.
"""

from __future__ import annotations

import atexit
import errno
import os
import stat
import sys

from liveflame._control import export
from liveflame._extension import extension
from liveflame._options import Settings
from liveflame._push import push_for_c

_LONGEST_FOLDER = 3999  # as in server/recorder/options.h
_MOST_EARLIER_OUTPUTS = 100


def format_of(name: str, spelling: str) -> tuple[str, str, bool, bool]:
    """Its row of `extension.formats()`. The longest ending counts, where one ends in another."""
    formats = extension.formats()
    found = [row for row in formats if name.lower().endswith(row[1])]
    if not found:
        *endings, last = (row[1] for row in formats)
        raise ValueError(f"{spelling} must end in {', '.join(endings)} or {last}, not {name!r}")
    return max(found, key=lambda row: len(row[1]))


def keep_if_newer(path: str, began: float) -> None:
    """One command may run several Pythons in turn. Each keeps the output of the one before it, as
    `profile.1.json` and so on, since its own will take that name."""
    cut = -len(format_of(path, "output")[1])
    try:
        if os.stat(path).st_mtime < began:
            return
        for number in range(1, _MOST_EARLIER_OUTPUTS + 1):
            earlier = f"{path[:cut]}.{number}{path[cut:]}"
            if not os.path.exists(earlier):
                os.link(os.path.realpath(path), earlier)
                return
    except OSError:
        pass  # there is none, or it cannot be kept: no reason to keep the program from running


class RecorderOptions:
    """The outputs, folder and pushes of one server.

    Raises ValueError or OSError for what could not be written.
    """

    def __init__(self, settings: Settings) -> None:
        name, mode = settings.get("output"), settings.get("mode")
        self.outputs: list[_Output] = []
        if name:
            self.outputs.append(_file_output(name, mode, settings.spelling("output")))
        self._has_summary = settings.get("summary")
        if self._has_summary:
            self.outputs.append(_summary_output(mode))
        self.folder = _make_folder(settings)
        self.limit: int = settings.get("record_limit")
        self.push = push_for_c(settings.get("otlp_endpoint"))
        self.is_quiet = not settings.get("log_findings")

    def prepare_for_exit(self) -> None:
        """Call this once the extension has its own exit hook, which is then the later to run."""
        if self._has_summary:
            atexit.unregister(_flush_streams)
            atexit.register(_flush_streams)

    def write_outputs(self) -> None:
        """The summary comes even if the file fails."""
        try:
            for output in self.outputs[:1]:
                output.write()
        finally:
            for output in self.outputs[1:]:
                output.write()


def _make_folder(settings: Settings) -> str:
    """A wrong name is an error. A disk's trouble may pass, so the recorder only warns of that."""
    folder: str = settings.get("record_dir") or ""
    if folder:
        folder = os.path.abspath(folder)
        try:
            if len(os.fsencode(folder)) > _LONGEST_FOLDER:
                raise OSError(errno.ENAMETOOLONG, "")
            os.makedirs(folder, 0o700, exist_ok=True)
        except OSError as error:
            number = errno.ENOTDIR if error.errno == errno.EEXIST else error.errno
            if number in (errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP):
                where = f"{folder!r} ({settings.spelling('record_dir')})"
                raise OSError(number, f"cannot record in {where}: {os.strerror(number)}") from None
    return folder


class Destination:
    """A file that is checked beforehand, and written whole or not at all. Unnamed, stderr."""

    def __init__(self, name: str = "", spelling: str = "") -> None:
        # The program may change its directory, and a link is written through, not replaced.
        self.path = name and os.path.realpath(name)
        self.failure = f"cannot write {self.path!r} ({spelling})"
        is_utf8 = (getattr(sys.__stderr__, "encoding", None) or "utf-8").lower() == "utf-8"
        self.encoding = "utf-8" if is_utf8 else "ascii"
        try:
            if name:
                self._check()
        except OSError as error:
            raise self._explain(error) from None

    def write(self, content: bytes) -> None:
        try:
            extension.write_output(os.fsencode(self.path), self.encoding, content)
        except OSError as error:
            raise self._explain(error) from None

    def _check(self) -> None:
        try:
            mode = os.stat(self.path).st_mode
        except FileNotFoundError:
            pass
        else:
            if not stat.S_ISREG(mode):
                number = errno.EISDIR if stat.S_ISDIR(mode) else errno.EINVAL
                raise OSError(number, "Not a plain file")
            if not os.access(self.path, os.W_OK, effective_ids=True):
                raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        trial = os.path.join(os.path.dirname(self.path), f".liveflame-{os.urandom(6).hex()}")
        os.close(os.open(trial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        os.unlink(trial)

    def _explain(self, error: OSError) -> OSError:
        return OSError(error.errno, f"{self.failure}: {error.strerror}")


class _Output:
    def __init__(self, destination: Destination, format: str, mode: str, width: str = "") -> None:
        self._destination = destination
        self._format, self._mode, self._width = format, mode, width
        words = format, mode, width, destination.path, destination.encoding, destination.failure
        self.words = os.fsencode("\0".join(words) + "\0")  # as in server/recorder/output.h

    def write(self) -> None:
        content = export(self._format, mode=self._mode, width=self._width or None)
        if not self._destination.path:
            _flush_streams()
        self._destination.write(content)


def _file_output(name: str, mode: str, spelling: str) -> _Output:
    format, _, holds_all_modes, _ = format_of(name, spelling)
    return _Output(Destination(name, spelling), format, "all" if holds_all_modes else mode)


def _summary_output(mode: str) -> _Output:
    from liveflame._terminal.screen import width

    return _Output(Destination(), "text", mode, str(width(2)))


def _flush_streams() -> None:
    """So that the program's last words come before the summary."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except Exception:  # the host may have put any object there
            pass
