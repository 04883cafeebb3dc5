"""Adaptive Clenshaw-Curtis quadrature of many one-dimensional integrals at once.

The nodes reach both ends of a panel, so a jump or a peak cannot hide beside an edge. A panel's
error is the size of its last Chebyshev coefficients, which unlike a difference of two rules
cannot vanish by accident.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from theory.basics import Array
from theory.integration.progress import Progress

DEGREE = 16
NODES = chebyshev.chebpts2(DEGREE + 1) * (1 - 2.0**-40)  # a hair inside, to stay off the jumps
TO_SERIES = np.linalg.inv(chebyshev.chebvander(NODES, DEGREE))
WEIGHTS = chebyshev.chebval(1, chebyshev.chebint(TO_SERIES, lbnd=-1))
PANELS_AT_ONCE = 2048
PANELS_BETWEEN_REPORTS = 256
ROUNDS_AHEAD = 4  # a guess, for reports: panels at kinks go on being halved
MOST_PANELS = 500  # for each integral and round: more than this is rounding noise, not detail


def integrate(
    g: Callable[[Array, Array], Array],
    edges: Array,
    tolerance: float,
    grain: float = 0,
    progress: Progress | None = None,
) -> tuple[Array, Array]:
    """Integrate `g(i, t)` over t for each row i of `edges`, which lists its first panels.

    `g` gives one row of values for each t. A panel is halved until its error is within
    `tolerance`, or is explained by the rounding of t, which g blurs by a further `grain`.
    Returns the integrals and the errors, a row for each row of `edges`.
    """
    edges = np.sort(edges, axis=1)
    owner, panel = np.nonzero(np.diff(edges, axis=1) > 0)
    low, high = edges[owner, panel], edges[owner, panel + 1]
    budget = MOST_PANELS * len(edges) + 4 * len(owner)
    finished, done, at_once = [], 0, PANELS_AT_ONCE if progress is None else PANELS_BETWEEN_REPORTS
    while len(owner):
        parts = []
        for i in range(0, len(owner), at_once):
            parts.append(_panels(g, *(column[i : i + at_once] for column in (owner, low, high))))
            done += len(parts[-1])
            if progress:
                progress.report(done / (done + (ROUNDS_AHEAD + 1) * len(owner) - i))
        sums = np.concatenate(parts)
        middle = (low + high) / 2
        blur = 8 * (np.spacing(abs(middle)) + grain) / (high - low)
        noise = blur * abs(sums[:, :-1]).max(axis=1)
        split = (sums[:, -1] > np.maximum(tolerance, noise)) & (blur < 1) & (len(owner) < budget)
        finished.append((owner[~split], sums[~split]))
        owner = np.tile(owner[split], 2)
        low, high = np.r_[low[split], middle[split]], np.r_[middle[split], high[split]]
    owner, sums = map(np.concatenate, zip(*finished, strict=True))
    totals = np.array([np.bincount(owner, column, len(edges)) for column in sums.T]).T
    return totals[:, :-1], totals[:, -1]


def _panels(g: Callable[[Array, Array], Array], owner: Array, low: Array, high: Array) -> Array:
    """Each panel's integrals, with their greatest error as a last column."""
    half = (high - low)[:, None] / 2
    t = (low + high) / 2 + NODES[:, None] * half.T
    values = g(np.tile(owner, len(NODES)), t.ravel()).reshape(len(NODES), len(owner), -1)
    error = np.abs(np.tensordot(TO_SERIES[-4:], values, 1)).sum(axis=0).max(axis=1)
    return half * np.c_[np.tensordot(WEIGHTS, values, 1), 2 * error]
