"""Section 5.3: the limit of editing, when every point is judged independently.

The usual procedures let nearby points share their judges, and tend to other limits.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize

from theory.basics import Array
from theory.nearest import error_of
from theory.votes import as_posteriors, majority


def edited_posterior(eta: ArrayLike, k: int = 1, m: int = 1) -> Array:
    """The survivors' posterior after m rounds of η_i ← η_i g_i / Σ η_j g_j.

    g_i is the chance that a k-NN judge says class i. For k = 1 this is η^(2^m), normalised.
    """
    eta = as_posteriors(eta)
    # Rounding would break a tie for the lead, and each round would widen the break.
    leaders = eta == eta.max(axis=-1, keepdims=True)
    for _ in range(m):
        kept = eta * majority(eta, k)
        kept = np.where(leaders, kept.max(axis=-1, keepdims=True), kept)
        eta = kept / kept.sum(axis=-1, keepdims=True)
    return eta


def edited_error(eta: ArrayLike, k: int = 1, m: int = 1) -> Array:
    """The limit of 1-NN on the survivors of m rounds."""
    return error_of(edited_posterior(eta, k, m), as_posteriors(eta))


def worst_edited_ratio(k: int = 1, m: int = 1) -> float:
    """The most that the edited limit can be, as a multiple of the two-class Bayes error."""

    def ratio(log_margin: ArrayLike) -> Array:
        r = (1 - np.exp(log_margin)) / 2
        return edited_error(np.stack([1 - r, r], axis=-1), k, m) / r

    grid = np.linspace(-36, -1e-7, 721)
    peak = int(np.argmax(ratio(grid)))
    span = grid[max(peak - 1, 0)], grid[min(peak + 1, len(grid) - 1)]
    best = optimize.minimize_scalar(lambda t: -ratio(t), bounds=span, options={"xatol": 1e-10})
    return float(max(-best.fun, ratio(grid[peak])))
