"""What a run leaves behind: the `output` file, the `summary` and the record folder."""

from __future__ import annotations

import errno
import os
import stat
import sys

from liveflame._control import export
from liveflame._options import DEFAULT_RECORD_LIMIT, Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    Evidence = tuple[str, int, bool]  # as `_native.set_failover` takes it

_LONGEST_FOLDER = 3999  # as in server/recorder/options.h

# Longest first, where one ends in another.
_ENDINGS = {
    ".speedscope.json": "speedscope",
    ".json": "json",
    ".html": "html",
    ".folded": "folded",
    ".pb.gz": "pprof",
    ".txt": "text",
}


def format_of(name: str, spelling: str) -> str:
    for ending, format in _ENDINGS.items():
        if name.lower().endswith(ending):
            return format
    endings = ".json, .html, .folded, .pb.gz, .speedscope.json or .txt"
    raise ValueError(f"{spelling} must end in {endings}, not {name!r}")


def evidence_for(settings: Settings) -> Evidence:
    """Makes the record folder. A wrong name is an error; a disk's trouble is the recorder's to
    warn of, since it may pass, and must not keep a service from starting."""
    folder = settings.get("record_dir", "")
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
    limit = settings.get("record_limit", DEFAULT_RECORD_LIMIT)
    return folder, limit, not settings.get("log_findings", True)


class Output:
    def __init__(self, name: str | None, mode: str, spelling: str, summary: bool = False) -> None:
        """Raises ValueError for an unknown ending, and OSError for a place that we cannot write."""
        self._mode = mode
        self._summary = summary
        self._file = (format_of(name, spelling), Destination(name, spelling)) if name else None

    def write(self) -> None:
        try:
            if self._file:
                format, destination = self._file
                mode = "all" if format in ("json", "html") else self._mode
                destination.write(export(format, mode=mode))
        finally:
            if self._summary:
                _print_summary(self._mode)


def _print_summary(mode: str) -> None:
    """To the process's own stderr: by now a test runner's stand-in may be closed."""
    given = os.environ.get("COLUMNS", "")
    width = int(given) if given.isascii() and given.isdigit() and len(given) < 9 else 0
    try:
        width = width or os.get_terminal_size(2).columns
    except OSError:
        pass
    report = export("text", mode=mode, width=max(40, min(width or 100, 1000)))
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()  # so that the program's last words come first
        except Exception:  # the host may have put any object there
            pass
    encoding = getattr(sys.__stderr__, "encoding", None) or "utf-8"
    rest = ("\n" + report.decode()).encode(encoding, "replace")
    try:
        # One that is not inheritable is some file that got the number after stderr was closed.
        while rest and os.get_inheritable(2):
            rest = rest[os.write(2, rest) :]
    except OSError:
        pass


class Destination:
    """A file that is checked beforehand, and written whole or not at all."""

    def __init__(self, name: str, spelling: str) -> None:
        self._spelling = spelling
        self._path = name
        try:
            # The program may change its directory, and a link is written through, not replaced.
            self._path = os.path.realpath(name)
            self._permissions()
            descriptor, draft = self._open_draft()
            os.close(descriptor)
            os.unlink(draft)
        except OSError as error:
            raise self._failure(error) from None

    def write(self, content: bytes) -> None:
        try:
            self._replace(content)
        except OSError as error:
            raise self._failure(error) from None

    def _replace(self, content: bytes) -> None:
        permissions = self._permissions()
        descriptor, draft = self._open_draft()
        try:
            with open(descriptor, "wb") as file:
                if permissions is not None:
                    os.fchmod(descriptor, permissions)
                file.write(content)
                file.flush()
                os.fsync(descriptor)
            os.replace(draft, self._path)
        except BaseException:
            os.unlink(draft)
            raise

    def _permissions(self) -> int | None:
        """Those of the file that is there now, if any. Raises if it is not ours to replace."""
        try:
            mode = os.stat(self._path).st_mode
        except FileNotFoundError:
            return None
        if not stat.S_ISREG(mode):
            raise OSError(errno.EISDIR if stat.S_ISDIR(mode) else errno.EINVAL, "Not a plain file")
        if not os.access(self._path, os.W_OK, effective_ids=True):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        return mode & 0o777

    def _open_draft(self) -> tuple[int, str]:
        draft = os.path.join(os.path.dirname(self._path), f".liveflame-{os.urandom(6).hex()}")
        return os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666), draft

    def _failure(self, error: OSError) -> OSError:
        message = f"cannot write {self._path!r} ({self._spelling}): {error.strerror}"
        return OSError(error.errno, message)
