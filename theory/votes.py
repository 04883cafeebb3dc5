"""How k independent votes, each for class i with probability η_i, come out."""

from functools import cache
from math import comb

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from theory.basics import Array, InputError

FEW_VOTES = 40
MOST_PLURALITY = 100_000  # votes among more than two classes, which take time k for each posterior
UNSEEN = 1e-17  # a chance that is lost in rounding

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


def binomial_tail(k: int, least: ArrayLike, p: Array) -> Array:
    """Pr[Bin(k, p) ≥ least], for 1 ≤ least ≤ k. Several of `least` give a new first axis."""
    least, p = np.asarray(least, int), np.clip(p, 0, 1)
    if k > FEW_VOTES:
        least = least.reshape(least.shape + (1,) * p.ndim)
        return special.betainc(least, k - least + 1, p)
    # Term by term from the top, which is the faster, and serves every `least` on the way.
    powers, q, rest, tails = [p], 1 - p, np.ones_like(p), {int(k) + 1: np.zeros_like(p)}
    while len(powers) < k:
        powers.append(powers[-1] * p)
    for j in range(int(k), least.min() - 1, -1):
        tails[j], rest = tails[j + 1] + float(comb(int(k), j)) * powers[j - 1] * rest, rest * q
    return np.stack([tails[j] for j in least]) if least.ndim else tails[int(least)]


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
    if k > MOST_PLURALITY:
        raise InputError(
            f"a vote among more than two classes is worked out to k = {MOST_PLURALITY:,}"
        )
    rows = eta.reshape(-1, classes)
    order = np.argsort(-rows, axis=1)
    ranked, narrow = np.take_along_axis(rows, order, axis=1), np.zeros(rows.shape)
    contenders = _contenders(ranked, k)
    for count in np.unique(contenders[contenders > 1]):
        alike = np.flatnonzero(contenders == count)
        alike = alike[np.argsort(ranked[alike, 0])]
        for batch in np.array_split(alike, 1 + int(len(alike) * count * np.sqrt(k)) // 2**12):
            wins = _wins_with_half_or_fewer(ranked[batch, :count], k, classes) if len(batch) else 0
            narrow[batch[:, None], order[batch, :count]] = wins
    wins = binomial_tail(k, k // 2 + 1, rows) + narrow
    sure = np.flatnonzero(contenders == 1)
    wins[sure, order[sure, 0]] = 1
    return wins.reshape(eta.shape)


def _contenders(ranked: Array, k: int) -> Array:
    """How many classes, from the likeliest, could catch it up and have a winner's k/c votes."""
    catches_up = (1 - (np.sqrt(ranked[:, :1]) - np.sqrt(ranked)) ** 2) ** k  # Chernoff's bound
    least = -(-k // ranked.shape[1])
    has_enough = special.betainc(least, k - least + 1, ranked.clip(0, 1))
    return np.sum(np.minimum(catches_up, has_enough) > UNSEEN, axis=1)


def _wins_with_half_or_fewer(eta: Array, k: int, all_classes: int) -> Array:
    """Each contender's chance of winning with m ≤ k/2 votes, without listing the outcomes.

    Multinomial counts are independent Poisson(kη_j) counts given that they total k. Class i wins
    with m if every other class has fewer, or as many and loses a draw t uniform on [0, 1]. In
    generating functions that is a product over the others, whose term in z^k is read off on the
    unit circle, and which is a polynomial in t that Gauss's rule integrates exactly.
    """
    classes = eta.shape[1]
    # No total is this far from k, or none with a measurable chance.
    points = int(9 * np.sqrt(k) + 20) | 1
    if classes == all_classes:
        points = min(points, max(k, k // 2 * classes - k) + 1 | 1)
    angles = 2 * np.pi * np.arange(points // 2 + 1) / points
    reader = np.where(angles > 0, 2, 1) * np.exp(-1j * k * angles) / points
    # The votes of the classes that cannot win are one more Poisson count.
    reader = reader * np.exp(k * np.outer(1 - eta.sum(axis=1), np.exp(1j * angles) - 1))
    rates = k * eta.T[:, :, None]
    log_rates = np.log(np.maximum(rates, 1e-300))
    fewer = np.zeros((classes, len(eta), len(angles)), complex)
    others, wins = np.ones_like(fewer), np.zeros((classes, len(eta)))
    fewest = rates.min() - 9 * np.sqrt(rates.min())
    most = rates.max() + 9 * np.sqrt(rates.max()) + 20
    for m in range(max(int(fewest), 0), min(int(most), k // 2) + 1):
        chance = np.exp(m * log_rates - rates - special.gammaln(m + 1))
        exactly = chance * np.exp(1j * m * angles)
        if m * all_classes >= k:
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
                wins += weight * np.einsum("cna,cna,na->cn", others, exactly, reader).real
        fewer += exactly
    return np.maximum(wins.T, 0) / np.exp(k * np.log(k) - k - special.gammaln(k + 1))
