"""Estimates with their standard errors, from the moments of independent units."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from theory import Array, Integral

SKEW_SHOWN = 2 / 3  # of the true skewness: 24 exponential units typically show 1.3 of their 2


@dataclass(frozen=True)
class Estimate:
    value: float
    se: float = 0.0
    freedom: float = np.inf  # the degrees of freedom of `se`
    looks: int = 0  # the checkpoint at which the run chose to stop; 0 if its size was fixed

    @classmethod
    def mean(cls, values: ArrayLike) -> Estimate:
        """The mean of independent values."""
        values = np.asarray(values, float)
        se = values.std(ddof=1) / np.sqrt(len(values))
        return cls(float(values.mean()), float(se), len(values) - 1)

    def interval(self, alpha: float = 0.05) -> tuple[float, float]:
        half = _student(self.freedom, alpha) * self.se
        return self.value - half, self.value + half

    def shifted(self, known: Estimate) -> Estimate:
        """Plus an integral, whose doubt is too slight to alter the degrees of freedom."""
        se = math.hypot(self.se, known.se)
        return Estimate(self.value + known.value, se, self.freedom, self.looks)

    def __sub__(self, other: Estimate | float) -> Estimate:
        """The difference of two independent estimates."""
        if not isinstance(other, Estimate):
            return replace(self, value=self.value - float(other))
        return combined([1, -1], [self, other])


@lru_cache(maxsize=1024)
def _student(freedom: float, alpha: float) -> float:
    return -float(special.stdtrit(min(freedom, 1e9), alpha / 2))


Quantity = Estimate | Integral | float


def as_estimate(quantity: Quantity) -> Estimate:
    if isinstance(quantity, Integral):  # the accuracy is a bound: several standard errors' worth
        return Estimate(float(quantity.value), quantity.accuracy / 3)
    return quantity if isinstance(quantity, Estimate) else Estimate(float(quantity))


def combined(weights: ArrayLike, parts: Sequence[Estimate]) -> Estimate:
    """A weighted sum of independent estimates, with Satterthwaite's degrees of freedom."""
    values, errors, freedoms, looks = np.array([astuple(part) for part in parts]).T
    variances = (np.asarray(weights) * errors) ** 2
    total = variances.sum()
    doubt = np.sum((variances / total) ** 2 / freedoms) if 0 < total < np.inf else 0
    value, freedom = float(np.dot(weights, values)), float(1 / doubt) if doubt else np.inf
    return Estimate(value, float(total**0.5), freedom, int(looks.max()))


class Moments(NamedTuple):
    """For each cell, the sums of uv and of u²v over its units, for u and v in (1, each measure)."""

    measures: tuple[str, ...]
    sums: Array

    @classmethod
    def of(cls, scores: Sequence[dict[str, Array]]) -> Moments:
        ones = np.ones(len(scores[0]["error"]))
        values = np.array([[ones, *score.values()] for score in scores])
        # A product for each cell, so that no cell's rounding depends on the others.
        sums = [
            np.vecdot(power[:, :, None], values[:, None]) for power in (values, values * values)
        ]
        return cls(tuple(scores[0]), np.stack(sums, axis=1))


class Sums:
    """One cell's moments."""

    def __init__(self, measures: tuple[str, ...], powers: Array) -> None:
        self.measures, self.units = measures, int(powers[0, 0, 0])
        self.finite = math.isfinite(powers.sum())
        self._means = (powers / self.units).tolist()

    def mean(self, measure: str) -> float:
        return self._means[0][0][1 + self.measures.index(measure)]

    def se(self, measure: str, other: str | None = None, factor: float = 0.0) -> float:
        """The standard error of the mean of measure + factor · other, allowing for its skew.

        Skewed units usually show too little of their spread. Their variance rises with their mean
        at the rate μ₃/σ², and Wilson's score interval for that reaches a + √(1 + a²) times further
        on the long side, where a = skewness/√units at 95%.
        """
        (uv, uuv), c = self._means, factor
        i, j = 1 + self.measures.index(measure), 1 + self.measures.index(other or measure)
        mean = uv[0][i] + c * uv[0][j]
        square = uv[i][i] + 2 * c * uv[i][j] + c**2 * uv[j][j]
        cube = uuv[i][i] + 3 * c * uuv[i][j] + 3 * c**2 * uuv[j][i] + c**3 * uuv[j][j]
        variance = max(square - mean**2, 0.0)
        if not (variance**1.5):
            return math.sqrt(variance / max(self.units - 1, 1))
        skewness = (cube - 3 * mean * variance - mean**3) / variance**1.5
        a = min(abs(skewness) / math.sqrt(self.units), 1) / SKEW_SHOWN  # above 1 is only rounding
        return math.sqrt(variance / max(self.units - 1, 1)) * (a + math.hypot(1, a))


def log_slope(x: ArrayLike, y: Sequence[Estimate]) -> Estimate:
    """The least-squares slope of log y against log x; unbounded if some y may be 0."""
    if any(each.value <= 4 * each.se for each in y):
        return Estimate(0.0, np.inf)
    log_x = np.log(np.asarray(x, float))
    centred = log_x - log_x.mean()
    logs = [replace(each, value=np.log(each.value), se=each.se / each.value) for each in y]
    return combined(centred / (centred @ centred), logs)
