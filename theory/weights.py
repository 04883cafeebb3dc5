"""Votes that are weighted by rank, or decided by least risk."""

from functools import lru_cache
from itertools import combinations
from math import comb

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from scipy.interpolate import CubicSpline

from theory.basics import Array, InputError
from theory.losses import TIE, Loss, least_risk
from theory.nearest import error_of
from theory.votes import as_posteriors, majority

# Pairs of a weight and the number of votes that have it, from the nearest outwards.
Runs = tuple[tuple[float, int], ...]
MOST_OUTCOMES = 2**19  # that are listed one by one
MOST_TERMS = 20_000  # of the polynomial in eta that they make
MOST_HALVED = 36  # votes between two classes, whose outcomes are listed for each half
REACH = 12  # of Hoeffding's deviations, beyond which a vote strays with a chance below 1e-31


def samworth_total(ranks: ArrayLike, k: int, d: int) -> Array:
    """The best weights, w_i = (1 + d/2 − dα_i/(2k^(2/d)))/k, summed up to each of these ranks."""
    u = np.asarray(ranks) / k
    return u * (1 + d / 2 - d / 2 * u ** (2 / d))


def bagged_total(ranks: ArrayLike, k: int) -> Array:
    """Likewise for 1-NN bagged over samples that keep each point with the chance q = 2/(k + 1).

    Then w_i = q(1 − q)^(i−1), whose mean rank and variance are those of k equal weights.
    """
    return 1 - ((k - 1) / (k + 1)) ** np.asarray(ranks)


def weighted_error(eta: ArrayLike, weights: ArrayLike) -> Array:
    """The limit of the rule whose i-th neighbour votes with the weight w_i."""
    eta, runs = as_posteriors(eta), tuple((w, 1) for w in np.asarray(weights, float).tolist())
    return error_of(decisions(eta, runs), eta)


def each_weight(runs: Runs) -> Array:
    return np.repeat([weight for weight, _ in runs], [count for _, count in runs])


def is_known(runs: Runs, classes: int, loss: Loss | None) -> bool:
    plain = len(runs) == 1 and not loss
    return plain or _threshold(classes, loss) is not None or _listed(runs, classes)


def accuracy(runs: Runs) -> float:
    """Of `decisions`. Many unequal votes are smoothed, which was measured at 32 to 36 of them."""
    k = sum(count for _, count in runs)
    if len(runs) == 1 or k <= MOST_HALVED:
        return 0.0
    return 2e-5 * MOST_HALVED / k * max(MOST_HALVED / k, 0.02)


def decisions(eta: Array, runs: Runs, loss: Loss | None = None) -> Array:
    """The chance of each, when independent votes fall by eta, and their weighted shares are taken
    for the posterior. A tie is split evenly."""
    classes, k = eta.shape[-1], sum(count for _, count in runs)
    if len(runs) == 1 and not loss:
        return majority(eta, k)
    if (level := _threshold(classes, loss)) is not None:
        sides = (eta[..., 0], 1 - level), (eta[..., 1], level)
        return np.stack([_exceeds(p, runs, share) for p, share in sides], axis=-1)
    if not _listed(runs, classes):
        raise InputError(f"{k} such votes among {classes} classes have too many outcomes to list")
    powers, coefficients = _polynomial(runs, classes, loss)
    logs = np.log(np.maximum(eta.reshape(-1, classes), 1e-300))
    batches = np.array_split(logs, 1 + len(logs) * len(powers) // 2**22)
    found = [np.exp(batch @ powers.T + coefficients[0]) @ coefficients[1] for batch in batches]
    return np.concatenate(found).reshape(eta.shape)


def _threshold(classes: int, loss: Loss | None) -> float | None:
    """With two classes, the second's share of the votes above which it is decided."""
    if classes > 2 or not loss:
        return None if classes > 2 else 0.5
    alarm, miss = loss[0][1] - loss[0][0], loss[1][0] - loss[1][1]
    return alarm / (alarm + miss) if min(alarm, miss) > 0 else None


def _exceeds(p: Array, runs: Runs, level: float) -> Array:
    """Pr[S > level] + Pr[S = level]/2, where S is the weighted share of votes of chance p."""
    k = sum(count for _, count in runs)
    if len(runs) == 1:
        needed = np.floor(level * k * (1 + np.array([-TIE, TIE]))) + 1
        return np.mean(
            [special.betainc(j, k - j + 1, p) if j <= k else 0 * p for j in needed], axis=0
        )
    if k <= MOST_HALVED:
        votes = np.arange(k + 1)
        return (p[..., None] ** votes * (1 - p[..., None]) ** votes[::-1]) @ _winners(runs, level)
    curve = _by_inversion(runs, level)
    return curve(np.clip(p, curve.x[0], curve.x[-1])).clip(0, 1)


@lru_cache(maxsize=256)
def _winners(runs: Runs, level: float) -> Array:
    """How many sets of each size have more than this share of the weight, by meeting halfway."""
    weights = each_weight(runs)
    weights, found = weights / weights.sum(), np.zeros(len(weights) + 1)
    near, far = map(_sums_by_size, np.array_split(weights, 2))
    for i, first in enumerate(near):
        for j, second in enumerate(far):
            for margin in (-TIE, TIE):
                short = np.searchsorted(second, level + margin - first)
                found[i + j] += np.sum(len(second) - short) / 2
    return found


def _sums_by_size(weights: Array) -> list[Array]:
    sums, sizes = np.zeros(1), np.zeros(1, int)
    for weight in weights:
        sums, sizes = np.r_[sums, sums + weight], np.r_[sizes, sizes + 1]
    return [np.sort(sums[sizes == size]) for size in range(len(weights) + 1)]


@lru_cache(maxsize=256)
def _by_inversion(runs: Runs, level: float) -> CubicSpline:
    """Gil-Pelaez's integral of the characteristic function, under a smooth window, against p."""
    weights, counts = np.array(runs).T
    weights = weights / (weights @ counts)
    reach = REACH * np.sqrt(weights**2 @ counts) / 2
    p = np.linspace(max(level - reach, 0), min(level + reach, 1), 257)[:, None]
    nodes = np.arange(0.5, 600 if reach > 0.5 else 100)  # a few heavy votes make it lumpy
    t, phi = nodes * np.pi / min(reach, 1), np.ones((len(p), len(nodes)), complex)
    for weight, count in zip(weights, counts, strict=True):
        step = 1 + p * np.expm1(1j * t * weight)
        phi *= step if count == 1 else step**count
    window = np.exp(-30 * (nodes / nodes[-1]) ** 8) / nodes / np.pi
    chances = 0.5 + (phi * np.exp(-1j * t * level)).imag @ window
    chances[[0, -1]] = 0, 1
    return CubicSpline(p[:, 0], chances)


def _listed(runs: Runs, classes: int) -> bool:
    k = sum(count for _, count in runs)
    few_terms = k < MOST_TERMS and comb(k + classes - 1, k) <= MOST_TERMS
    return few_terms and (len(runs) == 1 or k * np.log(classes) <= np.log(MOST_OUTCOMES))


@lru_cache(maxsize=64)
def _polynomial(runs: Runs, classes: int, loss: Loss | None) -> tuple[Array, tuple[Array, Array]]:
    """The counts by class that the votes can have; for each, the log of its number of orders, and
    the chance of each decision."""
    k, identity = sum(count for _, count in runs), np.eye(classes)
    if len(runs) == 1:  # stars and bars
        bars = np.array(list(combinations(range(k + classes - 1), classes - 1)))
        counts = np.diff(bars, axis=1, prepend=-1, append=k + classes - 1) - 1
        chances = least_risk(counts / k, loss)
    else:
        votes = sums = np.zeros((1, classes))
        for weight in each_weight(runs):
            votes = (votes[:, None] + identity).reshape(-1, classes)
            sums = (sums[:, None] + weight * identity).reshape(-1, classes)
        counts, which, orders = np.unique(votes, axis=0, return_inverse=True, return_counts=True)
        chances = np.zeros(counts.shape)
        np.add.at(chances, which.ravel(), least_risk(sums / sums[0].sum(), loss))
        chances /= orders[:, None]
    return counts, (special.gammaln(k + 1) - special.gammaln(counts + 1).sum(axis=1), chances)
