"""The excess of a weighted vote over the Bayes error, when k grows with N, but more slowly.

It is B₁Σw_i² + B₂(Σα_i w_i/N^(2/d))², with α_i = i^(1+2/d) − (i − 1)^(1+2/d): a variance, and a
squared bias.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from theory.basics import Array


def gaussian_boundary(shift: float, prior: float) -> float:
    """Where p = ½, between unit Gaussians at 0, which has this prior, and at `shift`."""
    return float(shift / 2 + np.log(prior / (1 - prior)) / shift)


def gaussian_constants(shift: float, prior: float) -> tuple[float, float]:
    """B₁ = f/(4p′) and B₂ = f a²/p′ there, where a = (p″ + 2p′f′/f)/(24f²) and p″ = 0."""
    x = gaussian_boundary(shift, prior)
    f, slope = 2 * prior * stats.norm.pdf(x), shift / 4
    a = 2 * slope * (shift / 2 - x) / (24 * f**2)
    return f / (4 * slope), f * a**2 / slope


def weighted_excess(constants: tuple[float, float], weights: Array, n: float, d: int) -> float:
    alpha = np.diff(np.arange(len(weights) + 1) ** (1 + 2 / d))
    return float(np.dot(constants, [weights @ weights, (alpha @ weights / n ** (2 / d)) ** 2]))


def knn_excess(constants: tuple[float, float], k: ArrayLike, n: float, d: int = 1) -> Array:
    """B₁/k + B₂(k/N)^(4/d)."""
    k = np.asarray(k, float)
    return constants[0] / k + constants[1] * (k / n) ** (4 / d)


def best_k(constants: tuple[float, float], n: float, d: int = 1) -> float:
    """k° = (dB₁/(4B₂))^(d/(d+4)) N^(4/(d+4))."""
    return (d * constants[0] / (4 * constants[1])) ** (d / (d + 4)) * n ** (4 / (d + 4))


def best_weights_reach(d: int) -> float:
    """k*/k°: how much further the best weights spread than the best k."""
    return (2 * (d + 4) / (d + 2)) ** (d / (d + 4))


def best_weights_ratio(d: int) -> float:
    """Their excess, as a share of the best k's."""
    return 4 ** (-d / (d + 4)) * ((2 * d + 4) / (d + 4)) ** ((2 * d + 4) / (d + 4))
