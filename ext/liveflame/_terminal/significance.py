"""Which differences between two runs are more than sampling error.

A function's samples are taken for Poisson counts. Given their sum over both runs, the second run's
part is then binomial, with a share that follows from how much work each run did. What all the
functions have in common, such as a slower machine or a longer run, is estimated and taken out.
"""

from __future__ import annotations

import math
from statistics import NormalDist, median
from typing import NamedTuple, Sequence

# Of reporting any change at all between two runs of the same code.
FALSE_ALARM = 0.01
# How much one function's speed differs between runs for no reason in the code, at the least:
# caches, hash seeds and neighbours do not slow all code alike.
_DRIFT = 0.02
_FEWEST_TO_TEST, _FEWEST_TO_TRUST = 10, 40


class Cell(NamedTuple):
    """A function's samples within one operation."""

    before: float
    after: float
    exposure: float  # how many samples the second run should have for each of the first's


Cells = Sequence[Cell]


class Verdict(NamedTuple):
    ratio: float  # to the common factor; 0 or infinite if one run has none
    margin: float  # the smallest change that would have been reported, as a share
    is_real: bool


def _total(cells: Cells) -> float:
    return sum(cell.before + cell.after for cell in cells)


def ratio(cells: Cells) -> float:
    """After to before, pooled as Mantel and Haenszel do: a change in the mix is no change."""
    after = sum(cell.after / (1 + cell.exposure) for cell in cells)
    before = sum(cell.before * cell.exposure / (1 + cell.exposure) for cell in cells)
    return after / before if before else math.inf


def _expected(cells: Cells, factor: float) -> tuple[float, float]:
    """The second run's samples if nothing but `factor` changed, and their variance."""
    mean = variance = 0.0
    for cell in cells:
        share = factor * cell.exposure / (1 + factor * cell.exposure)
        mean += (cell.before + cell.after) * share
        variance += (cell.before + cell.after) * share * (1 - share)
    return mean, variance


def _deviance(cells: Cells, expected: float) -> float:
    """The likelihood ratio's statistic, which holds up where one run is much the shorter."""
    total, after = _total(cells), sum(cell.after for cell in cells)
    after -= math.copysign(min(0.5, abs(after - expected)), after - expected)  # counts are whole
    pairs = ((after, expected), (total - after, total - expected))
    return 2 * sum(seen * math.log(seen / due) for seen, due in pairs if seen > 0 and due > 0)


class Comparison:
    """Of functions whose samples do not overlap. `tests` counts all verdicts that will be shown."""

    def __init__(self, functions: Sequence[Cells], tests: int) -> None:
        self._bar = NormalDist().inv_cdf(1 - FALSE_ALARM / 2 / max(tests, 1))
        self._drift = _DRIFT
        self._steady: Sequence[Cells] = ()
        self._is_steady: set[int] = set()
        self._pool: list[Cell] = []
        in_both = [cells for cells in functions if 0 < ratio(cells) < math.inf]
        trusted = [cells for cells in in_both if _total(cells) >= _FEWEST_TO_TRUST]
        self.factor = _middle(trusted or in_both)
        self._widen_drift(trusted)
        # Those that agree with the middle one then give a closer estimate.
        self._steady = [cells for cells in in_both if not self.verdict(cells).is_real]
        self._is_steady = set(map(id, self._steady))
        self._pool = _merged([cell for cells in self._steady for cell in cells])
        if self._pool:
            self.factor = ratio(self._pool)

    def _widen_drift(self, trusted: Sequence[Cells]) -> None:
        """Where the functions scatter more than sampling explains, so may any one of them."""
        if len(trusted) >= 8:
            half = NormalDist().inv_cdf(0.75)  # of normal errors are smaller than this
            excess = median(
                (math.log(ratio(cells) / self.factor) / half) ** 2
                - 1 / _expected(cells, self.factor)[1]
                for cells in trusted
            )
            self._drift = math.sqrt(max(excess, _DRIFT**2))

    def verdict(self, cells: Cells, doubt: float = 0) -> Verdict:
        """`doubt` is a further variance, of the ratio's logarithm."""
        factor, others = self.factor, self._pool
        if id(cells) in self._is_steady:
            if len(self._steady) == 1:
                return Verdict(1, math.inf, is_real=False)
            # It must not be measured against itself.
            others = _merged([*others, *(Cell(-a, -b, exposure) for a, b, exposure in cells)])
            factor = ratio(others)
        doubt += self._drift**2 + (1 / _expected(others, factor)[1] if others else 0)
        expected, variance = _expected(cells, factor)
        statistic = _deviance(cells, expected) / (1 + variance * doubt)
        margin = math.expm1(min(self._bar * math.sqrt(1 / variance + doubt), 50))
        is_real = can_test(cells) and statistic > self._bar**2
        return Verdict(ratio(cells) / factor, margin, is_real)

    def is_factor_real(self) -> bool:
        expected, variance = _expected(self._pool, 1)
        return _deviance(self._pool, expected) / (1 + variance * _DRIFT**2) > self._bar**2


def can_test(cells: Cells) -> bool:
    return _total(cells) >= _FEWEST_TO_TEST


def _merged(cells: Cells) -> list[Cell]:
    sums: dict[float, Cell] = {}
    for before, after, exposure in cells:
        so_far = sums.get(exposure, Cell(0, 0, exposure))
        sums[exposure] = Cell(so_far.before + before, so_far.after + after, exposure)
    return list(sums.values())


def _middle(functions: Sequence[Cells]) -> float:
    """The median ratio. A heavy function's vote is capped, or its slowdown would pass for the
    others' gain; and of two middle ones, that nearer to no change wins."""
    votes = sorted((ratio(cells), min(_total(cells), 400)) for cells in functions)
    half = sum(weight for _, weight in votes) / 2
    middle, below = [], 0.0
    for value, weight in votes:
        if below <= half <= below + weight:
            middle.append(value)
        below += weight
    return min(middle, key=lambda value: abs(math.log(value)), default=1.0)
