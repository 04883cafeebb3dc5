"""From an estimate and a statement to a verdict. These rules judge every claim."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from montecarlo.engines.estimate import Estimate
from theory.basics import Integral

ALPHA = 0.05  # the chance that any interval in a whole run misses
DIRECT_TOLERANCE, LOCAL_TOLERANCE, ROUNDING = 1e-3, 1e-4, 1e-8
WORST_FIRST = ("refuted", "not-converged", "inconclusive", "holds")

Quantity = Estimate | Integral | float


def as_estimate(quantity: Quantity) -> Estimate:
    if isinstance(quantity, Integral):  # the accuracy is a bound: several standard errors' worth
        return Estimate(float(quantity.value), quantity.accuracy / 3)
    return quantity if isinstance(quantity, Estimate) else Estimate(float(quantity))


def tolerance_for(effect: float, most: float) -> float:
    """At most a fifth of the effect that a claim is about, where there is one to resolve."""
    return min(most, abs(effect) / 5) if abs(effect) > 100 * ROUNDING else most


@dataclass(frozen=True)
class Reading:
    """A measured quantity, ready to be held against a statement."""

    label: str
    measured: Quantity
    tolerance: float = ROUNDING
    settled: bool = True  # any finite-N bias is known to be below the tolerance

    @property
    def estimate(self) -> Estimate:
        return as_estimate(self.measured)

    def equals(self, stated: Quantity, name: str = "") -> "Check":
        return Check(self, "=", as_estimate(stated), name)

    def at_most(self, stated: Quantity, name: str = "") -> "Check":
        return Check(self, "≤", as_estimate(stated), name)

    def at_least(self, stated: Quantity, name: str = "") -> "Check":
        return Check(self, "≥", as_estimate(stated), name)


class Check(NamedTuple):
    reading: Reading
    relation: Literal["=", "≤", "≥"]
    stated: Estimate
    name: str  # of the stated value

    @property
    def excess(self) -> Estimate:
        return self.reading.estimate - self.stated

    def interval(self, comparisons: int) -> tuple[float, float]:
        """Of the excess, widened for the run's comparisons and for its choice of when to stop.

        Checkpoint j may spend 1/(j(j + 1)) of the chance of a miss, and those shares sum to 1.
        """
        looks = self.excess.looks
        return self.excess.interval(ALPHA / max(comparisons, 1) / max(looks * (looks + 1), 1))

    def verdict(self, comparisons: int) -> str:
        low, high = self.interval(comparisons)
        least = -float("inf") if self.relation == "≤" else -self.reading.tolerance
        most = float("inf") if self.relation == "≥" else self.reading.tolerance
        if least <= low and high <= most:
            return "holds"
        if high < least or low > most:
            return "refuted" if self.reading.settled else "not-converged"
        return "inconclusive"


def overall(verdicts: Iterable[str]) -> str:
    """A claim is only as good as its worst check, and with no check it has shown nothing."""
    return min(verdicts, key=WORST_FIRST.index, default="inconclusive")
