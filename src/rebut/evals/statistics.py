"""Confidence intervals and the sign test."""

from collections.abc import Sequence
from math import comb, sqrt
from random import Random
from statistics import NormalDist

from rebut.core.records import Record
from rebut.evals.methods import Method

# How many standard deviations either side of the mean hold 95%.
_Z = NormalDist().inv_cdf(0.975)
_SIGNIFICANCE = 0.05
_RESAMPLES = 2000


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


class Estimate(Record):
    """A mean or a ratio over some cases, with a confidence interval."""

    value: float
    """What was measured."""
    low: float | None
    """The low end of a 95% bootstrap interval. None if there is only one case."""
    high: float | None
    """The high end of that interval."""


def mean(values: Sequence[float]) -> Estimate | None:
    return ratio([(value, 1) for value in values])


def ratio(pairs: Sequence[tuple[float, float]]) -> Estimate | None:
    """The sum of the first of each pair over the sum of the second. None if there is no pair, or a second is 0."""
    if not pairs or not all(below for _, below in pairs):
        return None
    if len(pairs) == 1:
        return Estimate(value=_ratio_of(pairs), low=None, high=None)
    # With a fixed seed and order, the same cases always give the same interval.
    random = Random(0)
    ordered = sorted(pairs)
    resampled = sorted(_ratio_of(random.choices(ordered, k=len(pairs))) for _ in range(_RESAMPLES))
    tail = int(_RESAMPLES * _SIGNIFICANCE / 2)
    return Estimate(value=_ratio_of(ordered), low=resampled[tail], high=resampled[-1 - tail])


def _ratio_of(pairs: Sequence[tuple[float, float]]) -> float:
    return round(sum(above for above, _ in pairs) / sum(below for _, below in pairs), 6)


class PairedTest(Record):
    """Rebut against a baseline, on the cases that both answered."""

    baseline: Method
    """The other method."""
    measure: str
    """What is compared."""
    cases: int
    """On how many cases."""
    rebut_better: int
    """In how many Rebut did better."""
    baseline_better: int
    """In how many the baseline did."""
    p_value: float
    """From an exact sign test on those two counts."""

    @property
    def is_clear(self) -> bool:
        return self.p_value < _SIGNIFICANCE


def paired_test(outcomes: Sequence[tuple[bool, bool]], *, baseline: Method, measure: str) -> PairedTest:
    """Each outcome is whether Rebut did well on a case, and whether the baseline did."""
    wins = outcomes.count((True, False))
    losses = outcomes.count((False, True))
    return PairedTest(
        baseline=baseline,
        measure=measure,
        cases=len(outcomes),
        rebut_better=wins,
        baseline_better=losses,
        p_value=sign_test(wins=wins, losses=losses),
    )


def describe_p_value(p_value: float) -> str:
    return "sign test, p < 0.001" if p_value < 0.001 else f"sign test, p = {p_value:.3f}"
