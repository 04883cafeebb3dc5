"""From an estimate and a statement to a verdict. One rule judges every claim."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import inf, isclose
from typing import Literal, NamedTuple

import numpy as np

from montecarlo.engines.estimate import Estimate, Quantity, as_estimate
from theory import InputError

ALPHA = 0.05  # the chance that any interval in a whole run misses
DIRECT_TOLERANCE, LOCAL_TOLERANCE, ROUNDING = 1e-3, 1e-4, 1e-8
NO_RATE = 1e-12  # the tolerance of a rate stated to be 0: ten times the rounding of a score
UNDERFLOW = 1e-290  # formulas that take logarithms leave this little of an exact 0
SHARE_OF_EFFECT, SHARE_OF_RATE = 1 / 5, 1 / 20  # the most that a tolerance may be of each
WORST_FIRST = ("refuted", "not-converged", "inconclusive", "holds")

Relation = Literal["=", "≤", "≥"]


class Tolerance(NamedTuple):
    """At most so much, and at most a share of the stated rate."""

    most: float
    share: float = inf

    @classmethod
    def of(cls, effect: float, most: float) -> Tolerance:
        """A fifth of the effect that a claim is about, or with none a twentieth of its rate."""
        return cls(min(most, SHARE_OF_EFFECT * abs(effect))) if effect else cls(most, SHARE_OF_RATE)

    def at(self, stated: float) -> float:
        if self.share == inf:
            return self.most
        return min(self.most, self.share * abs(stated) if abs(stated) > UNDERFLOW else NO_RATE)


def effect_between(a: Quantity, b: Quantity) -> float:
    """The difference of two values, or 0 where it is only rounding."""
    first, second = as_estimate(a).value, as_estimate(b).value
    return 0.0 if isclose(first, second, rel_tol=1e-9, abs_tol=UNDERFLOW) else first - second


@dataclass(frozen=True)
class Reading:
    """A measured quantity, ready to be held against a statement.

    `bias` bounds its distance from what the statement is about: 0 for a statement about this N,
    and infinity where no bound is known. An estimate bounds it by the far end of its interval.
    """

    label: str
    measured: Quantity
    tolerance: float | Tolerance = ROUNDING
    bias: Quantity = 0.0
    # Where `measured` is an integral plus a simulated remainder, that remainder.
    remainder: Estimate | None = None

    @property
    def estimate(self) -> Estimate:
        return as_estimate(self.measured)

    def __post_init__(self) -> None:
        if not np.min(self.tolerance) >= 0:
            raise InputError(f"a tolerance cannot be {self.tolerance}")

    def equals(self, stated: Quantity | Reading, name: str = "") -> Check:
        return self._check("=", stated, name)

    def at_most(self, stated: Quantity | Reading, name: str = "") -> Check:
        return self._check("≤", stated, name)

    def at_least(self, stated: Quantity | Reading, name: str = "") -> Check:
        return self._check("≥", stated, name)

    def _check(self, relation: Relation, stated: Quantity | Reading, name: str) -> Check:
        if not isinstance(stated, Reading):
            return Check(self, relation, as_estimate(stated), name)
        ours, theirs = as_estimate(self.bias), as_estimate(stated.bias)
        both = replace(ours, value=abs(ours.value) + abs(theirs.value), se=ours.se + theirs.se)
        return Check(replace(self, bias=both), relation, stated.estimate, name or stated.label)

    def finds(self, true_value: Quantity, name: str = "") -> Check:
        """For a myth, which is refuted only by a run that also finds the truth."""
        return self.equals(true_value, name)._replace(truth=True)


class Check(NamedTuple):
    reading: Reading
    relation: Relation
    stated: Estimate
    name: str  # of the stated value
    truth: bool = False

    @property
    def tolerance(self) -> float:
        given = self.reading.tolerance
        return given.at(self.stated.value) if isinstance(given, Tolerance) else given

    @property
    def excess(self) -> Estimate:
        excess, remainder = self.reading.estimate - self.stated, self.reading.remainder
        if remainder and abs(excess.value - remainder.value) <= 1e-12 * abs(self.stated.value):
            # The stated value is the reading's own integral, whose error then cancels.
            return replace(remainder, value=excess.value)
        return excess

    def interval(self, comparisons: int) -> tuple[float, float]:
        """Of the excess, before it is widened by the bias."""
        return _interval(self.excess, comparisons)

    def bias(self, comparisons: int) -> float:
        return max(map(abs, _interval(as_estimate(self.reading.bias), comparisons)))

    def verdict(self, comparisons: int) -> str:
        (low, high), bias = self.interval(comparisons), self.bias(comparisons)
        if decided := self._decide(low - bias, high + bias):
            return decided
        # Of an estimated bias bound, only its value is bias: the rest is noise.
        bound = as_estimate(self.reading.bias)
        doubt = bias - abs(bound.value) if bias < inf else 0
        bars_holding = abs(bound.value) - 2 * bound.se > self.tolerance  # whatever the noise
        for_bias_alone = bars_holding or self._decide(low - doubt, high + doubt)
        return "not-converged" if for_bias_alone else "inconclusive"

    def beyond(self, comparisons: int) -> float:
        """How far the widened interval is on the wrong side of the statement itself."""
        (low, high), bias = self.interval(comparisons), self.bias(comparisons)
        above, below = low - bias, -high - bias
        return max({"≤": above, "≥": below, "=": max(above, below)}[self.relation], 0)

    def _decide(self, low: float, high: float) -> str | None:
        least = -inf if self.relation == "≤" else -self.tolerance
        most = inf if self.relation == "≥" else self.tolerance
        if least <= low and high <= most:
            return "holds"
        return "refuted" if high < least or low > most else None


def _interval(estimate: Estimate, comparisons: int) -> tuple[float, float]:
    """Widened for the run's comparisons, and for its choice of when to stop.

    Checkpoint j may spend 1/(j(j + 1)) of the chance of a miss, and those shares sum to 1.
    """
    looks = estimate.looks
    return estimate.interval(ALPHA / max(comparisons, 1) / max(looks * (looks + 1), 1))


def comparisons_in(checks: Iterable[Check]) -> int:
    """How many intervals these checks rest on."""
    return sum((c.excess.se > 0) + (as_estimate(c.reading.bias).se > 0) for c in checks)


def overall(checks: list[Check], comparisons: int) -> tuple[str, Check | None]:
    """A claim's verdict, and the check that decides it.

    A claim is only as good as its worst check, and with no check it has shown nothing. A run that
    misses a true value refutes nothing.
    """
    for check in checks:
        if check.truth and (verdict := check.verdict(comparisons)) != "holds":
            return "inconclusive" if verdict == "refuted" else verdict, check
    judged = [(check.verdict(comparisons), check) for check in checks if not check.truth]
    return min(judged, key=lambda pair: WORST_FIRST.index(pair[0]), default=("inconclusive", None))
