"""How k independent votes, each for class i with probability η_i, come out."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from theory.basics import Array, InputError

_gauss_rule = cache(special.roots_sh_legendre)


def as_posteriors(eta: ArrayLike) -> Array:
    eta = np.asarray(eta, float)
    if eta.ndim == 0 or not (abs(eta.sum(axis=-1) - 1) < 1e-5).all() or (eta < 0).any():
        raise InputError("a posterior is a row of chances, one for each class, that sum to 1")
    return eta


def minority(eta: Array) -> Array:
    """1 − max η_i. Where that is small it is summed from the rest, so that nothing cancels."""
    top, rest = eta.max(axis=-1), np.sum(eta * (eta < 0.75), axis=-1)
    return np.where(top < 0.75, 1 - top, rest)[()]


def binomial_tail(k: int, least: int, p: Array) -> Array:
    """Pr[Bin(k, p) ≥ least], for 1 ≤ least ≤ k."""
    return special.betainc(least, k - least + 1, np.clip(p, 0, 1))


def majority(eta: Array, k: int) -> Array:
    """The chance that each class wins the vote, a tie being split evenly."""
    classes = eta.shape[-1]
    if k < 1 or k % 1:
        raise InputError(f"k must be a whole number from 1, not {k}")
    if k <= 2:
        return eta
    if classes == 2:
        odd = k - 1 + k % 2
        return binomial_tail(odd, odd // 2 + 1, eta)
    rows = eta.reshape(-1, classes)
    batches = np.array_split(rows, 1 + rows.size * k // 2**14)
    narrow = np.concatenate([_wins_with_half_or_fewer(batch, k) for batch in batches])
    return binomial_tail(k, k // 2 + 1, eta) + narrow.reshape(eta.shape)


def _wins_with_half_or_fewer(eta: Array, k: int) -> Array:
    """The chance of winning with m ≤ k/2 votes, without listing the outcomes.

    Multinomial counts are independent Poisson(kη_j) counts given that they total k. Class i wins
    with m if every other class has fewer, or as many and loses a draw t uniform on [0, 1]. In
    generating functions that is a product over the others, whose term in z^k is read off on the
    unit circle, and which is a polynomial in t that Gauss's rule integrates exactly.
    """
    classes = eta.shape[1]
    # No total is this far from k, or none with a measurable chance.
    points = min(max(k, k // 2 * classes - k) + 1, int(9 * np.sqrt(k) + 20)) | 1
    angles = 2 * np.pi * np.arange(points // 2 + 1) / points
    reader = np.where(angles > 0, 2, 1) * np.exp(-1j * k * angles) / points
    rates = k * eta.T[:, :, None]
    log_rates = np.log(np.maximum(rates, 1e-300))
    fewer = np.zeros((classes, len(eta), len(angles)), complex)
    others, wins = np.ones_like(fewer), np.zeros((classes, len(eta)))
    for m in range(k // 2 + 1):
        chance = np.exp(m * log_rates - rates - special.gammaln(m + 1))
        exactly = chance * np.exp(1j * m * angles)
        if m * classes >= k:
            draws, weights = _gauss_rule((min(classes, k // m) + 1) // 2)
            for t, weight in zip(draws, weights, strict=True):
                beaten = fewer + t * exactly
                # Each class's product over the others: those before it, then those after.
                others[0] = 1
                for j in range(1, classes):
                    np.multiply(others[j - 1], beaten[j - 1], out=others[j])
                for j in range(classes - 2, -1, -1):
                    others[j] *= beaten[j + 1]
                    beaten[j] *= beaten[j + 1]
                wins += weight * np.einsum("cna,cna,a->cn", others, exactly, reader).real
        fewer += exactly
    return np.maximum(wins.T, 0) / np.exp(k * np.log(k) - k - special.gammaln(k + 1))
