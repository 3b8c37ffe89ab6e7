"""`liveflame report` of several targets: a service's replicas, or the runs in a shared folder."""

from __future__ import annotations

from typing import Callable, Sequence

from liveflame._stderr import describe
from liveflame._terminal.client import NotKept
from liveflame._terminal.target import Live, Query, Saved, Source, combine

_AT_ONCE = 32
_CHECK_TIMEOUT = 10  # seconds for a first sign of life

# What says how to show a profile, and not which samples it has.
_OF_SHOWING = ("format", "mode", "width", "lines", "nest")

Opener = Callable[[], "Sequence[Live | Saved]"]


def report(openers: Sequence[Opener], query: Query) -> tuple[bytes, list[str]]:
    """The report, and a line for each target that is left out of it. All are read side by side, so
    that their windows are the same."""
    from concurrent.futures import ThreadPoolExecutor  # slow to import, and few commands need it

    def read(opener: Opener) -> list[Source] | OSError:
        try:
            return [_source(target, query) for target in opener()]
        except OSError as error:
            return error

    with ThreadPoolExecutor(max(_AT_ONCE, len(openers) * ("seconds" in query))) as executor:
        results = list(executor.map(read, openers))
    errors = [each for each in results if isinstance(each, OSError)]
    sources = [source for each in results if not isinstance(each, OSError) for source in each]
    failures = [describe(each) for each in errors if not isinstance(each, NotKept)]
    # A request passes through few of the replicas, so all that lack it are one line.
    lacking = len(errors) - len(failures)
    if lacking:
        wanted = "trace" if "trace_id" in query else "call"
        share = f"{lacking} of the {len(openers)} targets"
        failures.insert(0, f"that {wanted} is no longer kept, or was never sampled, in {share}")
    if not sources:
        first = "" if lacking else f"none of the {len(openers)} targets could be read; the first: "
        raise OSError(first + "; ".join(failures[: 1 + bool(lacking)]))
    content, unreadable = combine(sources)
    return content, failures + unreadable


def _source(target: Live | Saved, query: Query) -> Source:
    if isinstance(target, Saved):
        return target.source(query)
    target.client.check(_CHECK_TIMEOUT)
    showing = {name: value for name, value in query.items() if name in _OF_SHOWING}
    picking = {name: value for name, value in query.items() if name not in _OF_SHOWING}
    return Saved(target.name, target.profile({**picking, "mode": "all"})).source(showing)
