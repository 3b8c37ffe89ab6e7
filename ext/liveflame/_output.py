"""The `output` file: checked before the program starts, and written whole or not at all."""

from __future__ import annotations

import errno
import os
import stat

from liveflame._control import export


class Output:
    def __init__(self, name: str, mode: str, spelling: str) -> None:
        """Raises ValueError for an unknown ending, and OSError for a place that we cannot write."""
        # That double ending promises another program's format.
        if name.endswith(".json") and not name.endswith(".speedscope.json"):
            self._format, self._mode = "json", "all"
        elif name.endswith(".folded"):
            self._format, self._mode = "folded", mode
        else:
            kinds = ".json (liveflame's own format) or .folded"
            raise ValueError(f"{spelling} must end in {kinds}, not {name!r}")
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

    def write(self) -> None:
        profile = export(self._format, mode=self._mode)
        try:
            self._replace(profile)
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
