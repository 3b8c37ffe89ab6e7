"""Holds what a profiler saw against what the workload knows to be true."""

from __future__ import annotations

import math
import random
import re
import statistics
from typing import Iterable, Mapping, Sequence

_LINK = re.compile(r"drive|[ab]\d+")


class Seen:
    """Stacks of bare function names, outermost first, each with a weight and a count of samples."""

    def __init__(self) -> None:
        self.stacks: dict[tuple[str, ...], tuple[float, float]] = {}

    def add(self, functions: Iterable[str], weight: float, samples: float) -> None:
        stack = tuple(name.rsplit(".", 1)[-1] for name in functions)
        before = self.stacks.get(stack, (0, 0))
        self.stacks[stack] = (before[0] + weight, before[1] + samples)

    def merge(self, other: Seen) -> None:
        for stack, (weight, samples) in other.stacks.items():
            self.add(stack, weight, samples)

    def drop(self, *through_any: str) -> None:
        self.stacks = {s: each for s, each in self.stacks.items() if not set(through_any) & set(s)}

    def weight(self, *through: str) -> float:
        return sum(each[0] for stack, each in self.stacks.items() if set(through) <= set(stack))

    def samples(self, *through: str) -> float:
        return sum(each[1] for stack, each in self.stacks.items() if set(through) <= set(stack))


def count_false_stacks(seen: Seen) -> tuple[float, float]:
    """Of the samples that touch `chains.py`: how many never existed, and how many there are.

    Frames of other names are passed over, since some tools add their own.
    """
    false = judged = 0.0
    for stack, (_, samples) in seen.stacks.items():
        links = [name for name in stack if _LINK.fullmatch(name)]
        if links:
            letter = links[-1][0]
            judged += samples
            if links != ["drive", *(f"{letter}{depth}" for depth in range(1, len(links)))]:
                false += samples
    return false, judged


def share_error(weights: Mapping[str, float], truth: Mapping[str, float]) -> float:
    """How many points off the worst function's share is. Each side may have any unit."""
    seen, true = sum(weights.values()), sum(truth.values())
    return max(100 * abs(weights[name] / seen - truth[name] / true) for name in truth)


def share_noise(truth: Mapping[str, float], samples: float) -> float:
    """The error, in points, that a perfect random sampler stays within 19 times in 20."""
    shares = [each / sum(truth.values()) for each in truth.values()]
    return max(196 * math.sqrt(share * (1 - share) / samples) for share in shares)


def interval(values: Sequence[float]) -> tuple[float, float, float]:
    """The median, and its 95% confidence interval by the bootstrap."""
    draw = random.Random(0).choices
    again = sorted(statistics.median(draw(values, k=len(values))) for _ in range(2000))
    return statistics.median(values), again[50], again[-51]
