"""Many votes at the cost of one, where the masses of balls are known.

The ball out to a query's (k + 1)-th neighbour has a Beta(k + 1, N − k) mass. Given that ball, the
k votes inside are independent, and fall by the classes' shares of it.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special
from scipy.optimize import elementwise

from montecarlo.engines.cell import Cell
from montecarlo.engines.local.effort import CANDIDATES
from theory import Array
from theory.distributions import Mixture
from theory.distributions.proposal import Weighted, for_queries
from theory.distributions.radial import log_ball_volume


def close_calls(cell: Cell, count: int, rng: Generator) -> Weighted:
    """Queries that lean towards where the vote is close, which is only 1/√k of all.

    Each is chosen from several candidates, and its weight makes up for the leaning.
    """
    x, weights, eta = for_queries(cell.problem.mixture).draw(CANDIDATES * count, rng)
    seen = cell.problem.observed(eta)
    top = seen.max(axis=1)
    if cell.vote.quorum:
        margin = abs(top - cell.vote.quorum / cell.vote.k)
    elif cell.vote.loss:
        risks = np.sort(seen @ np.array(cell.vote.loss), axis=1)
        margin = (risks[:, 1] - risks[:, 0]) / np.max(cell.vote.loss)
    else:
        margin = top - (1 - top if eta.shape[1] == 2 else np.partition(seen, -2, axis=1)[:, -2])
    leaning = 1 / (margin + cell.vote.k**-0.5)
    # By the root of its weight, so that a query from a rare tail keeps a fair chance.
    running = (leaning * np.sqrt(weights)).reshape(CANDIDATES, count).cumsum(axis=0)
    chosen = np.sum(running < rng.random(count) * running[-1], axis=0) * count + np.arange(count)
    weights = np.sqrt(weights[chosen]) / leaning[chosen] * running[-1] / CANDIDATES
    return Weighted(x[chosen], weights, eta[chosen])


def shares_about(mixture: Mixture, n: int, sizes: list[int], x: Array, rng: Generator) -> Array:
    """For each run of ranks and each query, the chances of a vote in a fresh sample of n.

    One run ends at the next neighbour, which is exact. Several meet halfway between two ranks, so
    that each has the mean rank of its votes.
    """
    beyond = 1 if len(sizes) == 1 else 0.5
    k, gaps = sum(sizes), np.add(sizes, beyond * (np.arange(len(sizes)) == 0))
    inside = rng.standard_gamma(gaps[:, None], (len(sizes), len(x))).cumsum(axis=0)
    outside = inside[-1] - inside + rng.standard_gamma(n - k + 1.0 - beyond, len(x))
    whole = outside.ravel() == 0  # where k = n
    x, log_odds = np.tile(x, (len(sizes), 1)), np.log(inside.ravel() / (outside.ravel() + whole))
    joint = np.where(whole, mixture.priors[:, None], _masses_of_ball(mixture, x, log_odds))
    balls = joint.T.reshape(len(sizes), -1, mixture.classes)
    shells = np.diff(balls, axis=0, prepend=0).clip(1e-300)
    return shells / shells.sum(axis=2, keepdims=True)


def _masses_of_ball(mixture: Mixture, x: Array, log_odds: Array) -> Array:
    """By class, of the ball about each point whose whole mass has these log odds."""

    def excess(log_radius: Array, rows: Array) -> Array:
        rows = rows.astype(int)
        mass = _masses(mixture, x[rows], np.exp(log_radius)).sum(axis=0)
        return special.logit(np.clip(mass, 1e-300, 1 - 1e-16)) - log_odds[rows]

    # The guess takes the density to be constant, and the ball to be no larger than the problem.
    d, rows = mixture.dim, (np.arange(len(x)),)
    guess = (log_odds - log_ball_volume(d) - mixture.density_and_posterior(x)[0]) / d
    guess = np.minimum(guess, _log_width(mixture))
    bracket = elementwise.bracket_root(excess, guess - 0.1 / d, guess + 0.1 / d, args=rows).bracket
    found = elementwise.find_root(excess, bracket, args=rows, tolerances={"fatol": 1e-7})
    return mixture.by_class(_masses(mixture, x, np.exp(found.x)))


def _masses(mixture: Mixture, x: Array, radius: Array) -> Array:
    parts: Any = mixture.components  # on the line, or spherical Gaussians
    masses = [part.mass_within(x, radius) for part in parts]
    return mixture.weights[:, None] * np.array(masses)


@lru_cache(maxsize=64)
def _log_width(mixture: Mixture) -> float:
    ends = [axis.ppf(np.array([0.01, 0.99])) for axis in mixture.columns[0]]
    return float(np.log(np.ptp(ends) * np.sqrt(mixture.dim)))
