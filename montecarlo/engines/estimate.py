"""Estimates with their standard errors, from the moments of independent units."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from theory.basics import Array

# An event that n units never met may still have a chance of 3/n. That is this many standard errors
# of 1/n, in a 95% interval.
UNMET = 1.6


@dataclass(frozen=True)
class Estimate:
    value: float
    se: float = 0.0
    freedom: float = np.inf  # the degrees of freedom of `se`
    looks: int = 0  # the checkpoint at which the run chose to stop; 0 if its size was fixed

    @classmethod
    def mean(cls, values: ArrayLike) -> "Estimate":
        """The mean of independent values."""
        values = np.asarray(values, float)
        se = values.std(ddof=1) / np.sqrt(len(values))
        return cls(float(values.mean()), float(se), len(values) - 1)

    def interval(self, alpha: float = 0.05) -> tuple[float, float]:
        half = -float(special.stdtrit(min(self.freedom, 1e9), alpha / 2)) * self.se
        return self.value - half, self.value + half

    def __sub__(self, other: "Estimate | float") -> "Estimate":
        """The difference of two independent estimates."""
        if not isinstance(other, Estimate):
            return replace(self, value=self.value - float(other))
        return combined([1, -1], [self, other])


def combined(weights: ArrayLike, parts: Sequence[Estimate]) -> Estimate:
    """A weighted sum of independent estimates, with Satterthwaite's degrees of freedom."""
    values, errors, freedoms, looks = np.array([astuple(part) for part in parts]).T
    variances = (np.asarray(weights) * errors) ** 2
    total = variances.sum()
    doubt = np.sum((variances / total) ** 2 / freedoms) if 0 < total < np.inf else 0
    value, freedom = float(np.dot(weights, values)), float(1 / doubt) if doubt else np.inf
    return Estimate(value, float(total**0.5), freedom, int(looks.max()))


class Moments(NamedTuple):
    """For each cell, the sums of products of (1, each measure) over the units seen."""

    measures: tuple[str, ...]
    sums: Array

    @classmethod
    def of(cls, scores: Sequence[dict[str, Array]]) -> "Moments":
        ones = np.ones(len(scores[0]["error"]))
        values = np.array([[ones, *score.values()] for score in scores])
        # Summed along the last axis, so that no cell's rounding depends on the others.
        return cls(tuple(scores[0]), (values[:, :, None] * values[:, None]).sum(axis=-1))


def means_and_covariance(sums: Array) -> tuple[Array, Array]:
    """The measures' means, and the covariance of those means, from one cell's sums."""
    units = sums[0, 0]
    means = sums[0, 1:] / units
    return means, (sums[1:, 1:] / units - np.outer(means, means)) / max(units - 1, 1)


def log_slope(x: ArrayLike, y: Sequence[Estimate]) -> Estimate:
    """The least-squares slope of log y against log x; unbounded if some y may be 0."""
    if any(each.value <= 4 * each.se for each in y):
        return Estimate(0.0, np.inf)
    centred = np.log(x) - np.log(x).mean()
    logs = [replace(each, value=np.log(each.value), se=each.se / each.value) for each in y]
    return combined(centred / (centred @ centred), logs)
