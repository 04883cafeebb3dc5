"""From a pilot's posterior to the two ends.

For a classifier g, any T > 0 and uⱼ = ηⱼ − η_g, its regret is at most Σⱼ E[(uⱼ + Tⱼ)²/4Tⱼ], since
u⁺ ≤ (u + T)²/4T. With T the pilot's margin, that is small wherever the pilot is right, and the
labels of neighbouring rows show by how much it is not.
"""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from montecarlo import neighbours
from montecarlo.brackets.crossfit import Pilot
from montecarlo.brackets.data import Data
from montecarlo.brackets.pilot import weighted
from montecarlo.engines.estimate import Estimate
from montecarlo.rules.voting import fresh_keys
from theory import Array

ALPHA = 0.05  # half of it at each end
CLEAR = 3  # standard errors, beyond which a difference is taken to be real
LEAST_MARGIN = 1.5  # times N^(−1/5): a larger T adds slack, and a smaller one noise
NEIGHBOURS = 12  # more would lower the noise, but see less fine a structure
SLOWEST_FALL = 0.75  # of the gain, with each fourfold step: an excess that falls as N^(−1/5)
SAFETY = 2  # neighbours see only a part of what the pilot misses
MOST_SEARCHED = 20_000  # rows among which neighbours are sought; a larger fold is cut into runs


class Rate(NamedTuple):
    value: float
    se: float
    low: float
    high: float


def mean_of(values: Array, groups: Array) -> Estimate:
    """Over the first rows, or all. Groups are the independent units."""
    groups = groups[: len(values)]
    totals, count = np.bincount(groups, values - values.mean()), len(np.unique(groups))
    se = np.sqrt(totals @ totals * count / max(count - 1, 1)) / len(values)
    return Estimate(float(values.mean()), float(se), max(count - 1, 1))


def rate_of(wrong: Array, groups: Array) -> Rate:
    """With Clopper and Pearson's interval, on as many independent rows as the groups are worth."""
    mean, sizes = mean_of(wrong.astype(float), groups), np.bincount(groups[: len(wrong)])
    n = least = len(wrong) ** 2 / (sizes @ sizes)
    if mean.se:
        student = (stats.norm.isf(ALPHA / 2) / stats.t.isf(ALPHA / 2, mean.freedom)) ** 2
        n = np.clip(student * mean.value * (1 - mean.value) / mean.se**2, least, len(wrong))
    errors = n * mean.value
    low = special.betaincinv(errors, n - errors + 1, ALPHA / 2) if errors else 0
    high = special.betaincinv(errors + 1, n - errors, 1 - ALPHA / 2) if errors < n else 1
    return Rate(mean.value, mean.se, float(low), float(high))


class Regret(NamedTuple):
    """For each row, terms whose means add up to the bound."""

    plain: Array  # what the bound would be if the pilot were right, and its first correction
    missed: Array  # for the square of what the pilot misses
    as_neighbour: Array  # the row's share in the others' `missed`, which adds only noise


def regret(eta: Array, y: Array, x: Array, n: int, rng: np.random.Generator) -> Regret:
    """Of one fold's rows, whose labels the pilot never saw."""
    rows, decided = np.arange(len(y)), eta.argmax(axis=1)
    margins = eta[rows, decided][:, None] - eta
    least = LEAST_MARGIN * n**-0.2
    factors = 1 / (4 * np.maximum(margins, least))
    factors[rows, decided] = 0
    slack, residuals = np.maximum(least - margins, 0), (y[:, None] == np.arange(eta.shape[1])) - eta

    def contrasts(of: Array) -> Array:
        return of - of[rows, decided][:, None]

    own = contrasts(residuals)
    missed, as_neighbour, near = np.zeros(len(y)), np.zeros(len(y)), _neighbours(x, rng)
    for others in near.T:
        pairs = SAFETY / near.shape[1] * np.sum(factors * own * contrasts(residuals[others]), 1)
        missed += pairs
        as_neighbour += np.bincount(others, pairs, len(y))
    return Regret(np.sum(factors * slack * (slack + 2 * own), axis=1), missed, as_neighbour)


def _neighbours(x: Array, rng: np.random.Generator) -> Array:
    found, k = [], min(NEIGHBOURS, len(x) - 1)
    for rows in np.array_split(np.arange(len(x)), -(-len(x) // MOST_SEARCHED)):
        points = x[rows].astype(float)
        near = rows[neighbours.Index(points).nearest(points, k + 1, fresh_keys(len(rows), rng))]
        itself_last = np.argsort(near == rows[:, None], axis=1, kind="stable")
        found.append(np.take_along_axis(near, itself_last[:, :k], axis=1))
    return np.concatenate(found)


def floor_of(data: Data, pilot: Pilot, rng: np.random.Generator) -> float:
    """The low end of the held-out error less the regret. Neighbours are found by all the columns
    alike, and by those that matter most; the larger regret counts."""
    views, n = np.empty((2, len(Regret._fields), len(data.y))), len(data.y)
    for fold, weights in enumerate(pilot.weights):
        rows, weights = data.folds == fold, weights[: data.scaled.shape[1]]
        plain = data.scaled[rows]
        for view, x in zip(views, (plain, weighted(plain, weights)), strict=True):
            view[:, rows] = regret(pilot.posterior[rows], data.y[rows], x, n, rng)
    worst = max((Regret(*view) for view in views), key=lambda each: each.missed.mean())
    kept = (pilot.posterior.argmax(axis=1) != data.y) - worst.plain
    noise = mean_of(kept - worst.missed - worst.as_neighbour, data.groups)
    return replace(noise, value=kept.mean() - max(worst.missed.mean(), 0)).interval(ALPHA)[0]


def still_to_gain(pilots: list[Pilot], wrong: list[Array], groups: Array) -> tuple[float, bool]:
    """What more rows may yet take off the error, and whether the learning curve clearly falls.

    It is at least the gain of the last fourfold step in N, and where gains shrink slowly, their
    geometric series.
    """
    rows = np.arange(len(wrong[-1]))
    steps = pairwise(each[rows].astype(float) for each in wrong)
    latest, earlier = (mean_of(less - more, groups) for more, less in steps)
    # The gain that the pilot's own posterior expects has far less noise than the one counted.
    eta = pilots[0].posterior[rows]
    expected = np.mean(eta.max(axis=1) - eta[rows, pilots[1].posterior.argmax(axis=1)])
    gain = float(max(expected, latest.value - latest.se))
    if latest.value <= CLEAR * latest.se:
        return gain, False
    fall = latest.value / max(earlier.value + earlier.se, latest.value / SLOWEST_FALL)
    return max(gain, latest.value * fall / (1 - fall)), True


def skill(pilot: Pilot, y: Array, groups: Array) -> Estimate:
    """By how much its Brier score is better than that of the classes' shares."""
    eta, shares = pilot.posterior, np.bincount(y) / len(y)
    y = y[: len(eta)]
    lead = 2 * (eta[np.arange(len(y)), y] - shares[y]) - np.sum(eta**2, axis=1) + shares @ shares
    return mean_of(lead, groups)
