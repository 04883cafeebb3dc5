"""Neighbours on the line, for any family: uniform order statistics, put through the quantiles.

A query parts each component into a left and a right side. The N points fall among these sides
multinomially, and within a side they are uniform in probability.
"""

import numpy as np

from theory import Array
from theory.distributions import Mixture
from theory.distributions.axes import DEPTHS

Size = float | Array  # of the sample about every query, or about each
MOST_COUNTED = 10**12  # NumPy's binomial and Poisson draws lose accuracy well before 2⁶³


class Inversion:
    def __init__(self, mixture: Mixture, n: Size, x: Array, rng: np.random.Generator) -> None:
        self._axes = [component.axes[0] for component in mixture.components]
        self._x, self._rng = x, rng
        # For each side and query: the mass beyond the last point drawn, and the mass behind it.
        tails = np.array([(axis.cdf(x), axis.sf(x)) for axis in self._axes]).clip(0, 1)
        self._beyond = tails.reshape(-1, len(x))
        self._behind = tails[:, ::-1].reshape(-1, len(x)).copy()
        chances = (np.repeat(mixture.weights, 2)[:, None] * self._beyond).T
        self._left = _counts(n, chances / chances.sum(axis=1, keepdims=True), rng).T.copy()
        self._offsets = np.empty_like(self._beyond)
        self._used = np.ones(self._offsets.shape, bool)

    def take(self, rows: Array) -> Array:
        for side, used in enumerate(self._used):
            if len(due := rows[used[rows]]):
                self._advance(side, due)
        offsets = self._offsets.take(rows, axis=1)
        sides = abs(offsets).argmin(axis=0)
        self._used[sides, rows] = True
        return offsets[sides, np.arange(len(rows)), None]

    def _advance(self, side: int, rows: Array) -> None:
        left, beyond = self._left[side][rows], self._beyond[side][rows]
        spacing = self._rng.standard_exponential(len(rows)) / np.maximum(left, 1)
        behind = self._behind[side][rows] - beyond * np.expm1(-spacing)
        beyond *= np.exp(-spacing)
        below, above = (behind, beyond) if side % 2 else (beyond, behind)
        # The quantile of the smaller tail is the one that does not round away.
        axis, lower, point = self._axes[side // 2], below < above, np.empty(len(rows))
        for which, quantile, tail in ((lower, axis.ppf, below), (~lower, axis.isf, above)):
            if len(some := np.flatnonzero(which)):
                # SciPy's quantiles fail in deeper tails, where no point matters.
                point[some] = quantile(np.maximum(tail[some], DEPTHS[0]))
        self._offsets[side][rows] = np.where(
            (left > 0) & ~np.isnan(point), point - self._x[rows], np.inf
        )
        self._left[side][rows], self._used[side][rows] = left - 1, False
        self._beyond[side][rows], self._behind[side][rows] = beyond, behind


def _counts(n: Size, chances: Array, rng: np.random.Generator) -> Array:
    """Multinomial counts. Of very many points, a count is Poisson or else its own mean, which
    changes the law of the nearest k by about k/MOST_COUNTED."""
    if np.max(sizes := np.asarray(n, float)) <= MOST_COUNTED:
        return rng.multinomial(sizes.astype(np.int64), chances).astype(float)
    means = sizes * chances
    return np.where(means < MOST_COUNTED, rng.poisson(np.minimum(means, MOST_COUNTED)), means)
