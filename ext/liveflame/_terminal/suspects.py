"""Which functions explain the difference between two runs.

Each function is two suspects: its own time, and that with all that it calls. The one that differs
most surely from the rest is taken, its samples are set aside, and the others are tried again. So
one slowdown is reported once, and not for each caller and callee that it shows in.
"""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Callable, Iterator, NamedTuple

from liveflame._terminal.runs import Key, Path
from liveflame._terminal.significance import (
    Counts,
    Judge,
    Verdict,
    add,
    can_test,
    is_in_both,
    ratio,
    total,
)

_MOST_TAKEN = 30
_AS_GOOD = 6  # a statistic this near the best explains as much


class Suspect(NamedTuple):
    function: Key
    with_callees: bool


class Change(NamedTuple):
    suspect: Suspect
    paths: set[Path]
    counts: Counts
    verdict: Verdict


def _suspects_in(path: Path) -> Iterator[Suspect]:
    yield Suspect(path[-1], with_callees=False)
    for function in dict.fromkeys(path):
        yield Suspect(function, with_callees=True)


class Lineup:
    def __init__(self, samples: dict[Path, Counts]) -> None:
        self._samples = samples
        self._paths: dict[Suspect, set[Path]] = defaultdict(set)
        self._counts: dict[Suspect, Counts] = defaultdict(dict)
        self.rest: Counts = {}  # all that has not been set aside
        for path, counts in samples.items():
            add(self.rest, counts)
            for suspect in _suspects_in(path):
                self._paths[suspect].add(path)
                add(self._counts[suspect], counts)
        self.tests = len(
            {round(total(each), 3) for each in self._counts.values() if can_test(each)}
        )

    def changes(self, judge: Judge, doubt: Callable[[Counts], float]) -> list[Change]:
        """The real ones, and then each function's own time among the rest. Call it once."""
        judge.calibrate([each for who, each in self._counts.items() if not who.with_callees])

        def against_rest(suspect: Suspect) -> Change:
            counts = self._counts[suspect]
            verdict = judge.verdict(counts, add(dict(self.rest), counts, -1), doubt(counts))
            return Change(suspect, self._paths[suspect], counts, verdict)

        taken: list[Change] = []
        while len(taken) < _MOST_TAKEN:
            tried = [against_rest(who) for who, counts in self._counts.items() if can_test(counts)]
            real = [change for change in tried if change.verdict.is_real]
            if not real:
                break
            change = _narrowest(self._likelier(real), real)
            taken.append(change._replace(paths=set(change.paths), counts=dict(change.counts)))
            self._set_aside(taken[-1].paths)
        own = [who for who, paths in self._paths.items() if paths and not who.with_callees]
        return [
            *(
                c._replace(verdict=judge.verdict(c.counts, self.rest, doubt(c.counts)))
                for c in taken
            ),
            *map(against_rest, own),
        ]

    def _likelier(self, real: list[Change]) -> Change:
        """If two suspects make up the run, one got slower or the other faster. It is the one that
        leaves the other most as it was, and in doubt the slower."""
        best = max(real, key=lambda change: change.verdict.statistic)
        others = total(self.rest) - total(best.counts)
        rivals = [
            c for c in real if c.paths.isdisjoint(best.paths) and total(c.counts) > 0.8 * others
        ]
        if not rivals:
            return best
        rival = max(rivals, key=lambda change: change.verdict.statistic)

        def unlikeliness(change: Change) -> float:
            left = add(dict(self.rest), change.counts, -1)
            moved = abs(math.log(ratio(left))) if is_in_both(left) else math.inf
            return moved + 0.08 * (change.verdict.ratio < 1)

        return min(best, rival, key=unlikeliness)

    def _set_aside(self, paths: set[Path]) -> None:
        for path in paths:
            add(self.rest, self._samples[path], -1)
            for suspect in _suspects_in(path):
                self._paths[suspect].remove(path)
                add(self._counts[suspect], self._samples[path], -1)


def _narrowest(best: Change, real: list[Change]) -> Change:
    """A callee that explains as much as its caller is the better lead."""
    least = best.verdict.statistic - _AS_GOOD
    within = [each for each in real if each.verdict.statistic >= least and each.paths <= best.paths]

    def breadth(change: Change) -> tuple[int, bool, int]:
        depth = min(change.paths).index(change.suspect.function)
        return len(change.paths), change.suspect.with_callees, -depth

    return min(within, key=breadth)
