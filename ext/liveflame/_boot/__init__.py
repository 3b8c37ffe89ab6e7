"""Our own work on the host's threads. A stack through this directory shows as `[liveflame]`."""

from __future__ import annotations

from liveflame._stderr import describe, say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

    from liveflame._output import Output


def write_outputs(take_output: Callable[[], Output | None]) -> None:
    """The exit hook. A failure is one line, and leaves the exit status alone."""
    for output in iter(take_output, None):
        try:
            output.write()
        except Exception as error:
            say(describe(error))
