"""Estimates with their standard errors, from the moments of independent units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from theory.basics import Array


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
        se, freedom = float(np.hypot(self.se, other.se)), min(self.freedom, other.freedom)
        return Estimate(self.value - other.value, se, freedom, max(self.looks, other.looks))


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
    values, errors = np.array([(each.value, each.se) for each in y]).T
    if (values <= 4 * errors).any():
        return Estimate(0.0, np.inf)
    centred = np.log(x) - np.log(x).mean()
    weights, freedom = centred / (centred @ centred), min(each.freedom for each in y)
    se = np.linalg.norm(weights * errors / values)
    return Estimate(float(weights @ np.log(values)), float(se), freedom)
