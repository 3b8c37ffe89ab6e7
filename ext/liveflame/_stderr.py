"""Our lines on the host's stderr."""

import os
import sys


def say(message: str) -> None:
    """Write one line. A stderr that is missing, closed or full costs the host nothing."""
    line = "liveflame: " + " ".join(message.splitlines()) + "\n"
    stream, is_original = sys.stderr, sys.stderr is sys.__stderr__
    try:
        if is_original:
            # Bytes left in the stream's buffer by a failed write would turn the exit status to 120.
            os.write(stream.fileno(), line.encode(stream.encoding, "backslashreplace"))
        else:
            stream.write(line)
            stream.flush()
    except Exception:  # the host may have put any object there
        pass


def describe(error: Exception) -> str:
    """The message of an error, without `[Errno 98]`."""
    if isinstance(error, OSError) and error.strerror and not error.filename:
        return error.strerror
    return str(error) or type(error).__name__
