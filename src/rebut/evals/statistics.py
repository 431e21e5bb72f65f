"""Confidence intervals and the sign test."""

from collections.abc import Sequence
from math import comb, sqrt
from statistics import NormalDist

from rebut.core.records import Record

# How many standard deviations either side of the mean hold 95%.
_Z = NormalDist().inv_cdf(0.975)


class Rate(Record):
    """How often something happened, with a confidence interval."""

    count: int
    """How many times it happened."""
    of: int
    """How many times it could have."""
    low: float
    """The low end of Wilson's 95% interval."""
    high: float
    """The high end of that interval."""

    @property
    def share(self) -> float:
        return self.count / self.of

    def __str__(self) -> str:
        return f"{self.count}/{self.of} = {self.share:.0%} ({self.low:.0%} to {self.high:.0%})"


def rate(outcomes: Sequence[bool]) -> Rate | None:
    """How many of the outcomes are true. None if there are none."""
    if not outcomes:
        return None
    total = len(outcomes)
    count = sum(outcomes)
    centre = count + _Z**2 / 2
    margin = _Z * sqrt(count * (total - count) / total + _Z**2 / 4)
    # Rounding can give -0.0, which would be shown as -0%.
    low = abs(round((centre - margin) / (total + _Z**2), 4))
    high = round((centre + margin) / (total + _Z**2), 4)
    return Rate(count=count, of=total, low=low, high=high)


def sign_test(wins: int, losses: int) -> float:
    """The exact two-sided chance of so uneven a split, were the two methods equally good."""
    all_splits: int = 2 ** (wins + losses)
    as_uneven = 2 * sum(comb(wins + losses, fewer) for fewer in range(min(wins, losses) + 1))
    return min(1, as_uneven / all_splits)
