"""Whether a difference between two runs is more than sampling error.

Samples are taken for Poisson counts. Given their sum over both runs, the second run's part is then
binomial. Code is measured against other code, so what they have in common drops out: a slower
machine, or a longer run.
"""

from __future__ import annotations

import math
from statistics import NormalDist
from typing import Dict, NamedTuple, Sequence, Tuple

# Of reporting any change at all between two runs of the same code.
FALSE_ALARM = 0.01
# How much one function's speed differs between runs for no reason in the code, at the least:
# caches, hash seeds and neighbours do not slow all code alike.
_DRIFT = 0.02
_FEWEST_TO_TEST, _FEWEST_TO_TRUST = 10, 40
_NOTHING = 1e-6

# The samples of each run, by exposure: how many the second should have for each of the first's.
# That differs from one operation to the next, with the number of calls.
Counts = Dict[float, Tuple[float, float]]


def add(into: Counts, counts: Counts, sign: int = 1) -> Counts:
    for exposure, (before, after) in counts.items():
        so_far = into.get(exposure, (0, 0))
        sums = so_far[0] + sign * before, so_far[1] + sign * after
        into[exposure] = sums[0] * (sums[0] > _NOTHING), sums[1] * (sums[1] > _NOTHING)
    return into


def total(counts: Counts) -> float:
    return sum(map(sum, counts.values()))


def can_test(counts: Counts) -> bool:
    return total(counts) >= _FEWEST_TO_TEST


def ratio(counts: Counts) -> float:
    """After to before, pooled as Mantel and Haenszel do: a change in the mix is no change."""
    after = sum(after / (1 + exposure) for exposure, (_, after) in counts.items())
    before = sum(before * exposure / (1 + exposure) for exposure, (before, _) in counts.items())
    return after / before if before else math.inf


def is_in_both(counts: Counts) -> bool:
    return 0 < ratio(counts) < math.inf


def _fit(counts: Counts, factor: float) -> tuple[float, float]:
    """If nothing but `factor` changed: the variance of the second run's samples, and the likelihood
    ratio's statistic, which holds up where one run is much the shorter."""
    seen = due = variance = 0.0
    for exposure, (before, after) in counts.items():
        share = factor * exposure / (1 + factor * exposure)
        seen += after
        due += (before + after) * share
        variance += (before + after) * share * (1 - share)
    seen -= math.copysign(min(0.5, abs(seen - due)), seen - due)  # counts are whole
    whole = total(counts)
    pairs = ((seen, due), (whole - seen, whole - due))
    return variance, 2 * sum(a * math.log(a / b) for a, b in pairs if a > 0 and b > 0)


class Verdict(NamedTuple):
    ratio: float  # to that of the others; 0 or infinite if one run has none
    margin: float  # the smallest change that would have been reported, as a share
    statistic: float  # the square of how many errors it is from no change
    is_real: bool


class Judge:
    def __init__(self, tests: int) -> None:
        """`tests` counts all verdicts that may be shown."""
        self._bar = NormalDist().inv_cdf(1 - FALSE_ALARM / 2 / max(tests, 1))
        self._scatter = 1.0

    def calibrate(self, parts: Sequence[Counts]) -> None:
        """Where most of these disjoint parts scatter more than sampling explains, so may any one.

        They are measured against the middle one, which a few real changes do not move.
        """
        parts = [each for each in parts if total(each) >= _FEWEST_TO_TRUST and is_in_both(each)]
        if len(parts) >= 8:
            middle = sorted(map(ratio, parts))[len(parts) // 2]
            fits = (_fit(each, middle) for each in parts)
            statistics = sorted(deviance / (1 + spread * _DRIFT**2) for spread, deviance in fits)
            # A lower bound of their median, since few parts give only a rough one.
            low = statistics[int(len(parts) / 2 - 0.7 * math.sqrt(len(parts)))]
            self._scatter = max(1, low / NormalDist().inv_cdf(0.75) ** 2)

    def verdict(self, counts: Counts, others: Counts, doubt: float = 0) -> Verdict:
        """`doubt` is a further variance, of the ratio's logarithm."""
        if not total(counts) or not is_in_both(others):
            return Verdict(1, math.inf, 0, is_real=False)
        common = ratio(add(dict(others), counts))
        variances, deviances = zip(_fit(counts, common), _fit(others, common))
        sampling = sum(1 / variance for variance in variances)
        error = (sampling + doubt + _DRIFT**2) * self._scatter
        statistic = sum(deviances) * sampling / error
        change = ratio(counts) / ratio(others)
        reach = min(self._bar * math.sqrt(error), 50)
        margin = math.expm1(reach) if change >= 1 else -math.expm1(-reach)
        return Verdict(change, margin, statistic, can_test(counts) and statistic > self._bar**2)

    def has_changed(self, counts: Counts) -> bool:
        """By itself, and not against other code."""
        variance, deviance = _fit(counts, 1)
        return deviance / (1 + variance * _DRIFT**2) / self._scatter > self._bar**2
