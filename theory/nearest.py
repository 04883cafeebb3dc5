"""Sections 5.1 and 5.2: the limits and bounds of the nearest-neighbour rules.

A function of `eta` takes posteriors along the last axis and gives the error at each, so that
`problem.expect(f)` is the error rate. A function of `bayes` takes the Bayes error P*.
"""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import integrate, optimize, special, stats

from theory.basics import Array, InputError
from theory.distributions.radial import log_ball_volume
from theory.votes import as_posteriors, binomial_tail, majority, minority


def error_of(decision: Array, eta: Array) -> Array:
    """Σ g_i (1 − η_i): the error of a rule that decides class i with probability g_i."""
    others = np.where(eta < 0.75, 1 - eta, minority(eta)[..., None])  # 1 − η would cancel
    return np.sum(decision * others, axis=-1)


def bayes_error(eta: ArrayLike) -> Array:
    """r = 1 − max η_i, the least error of any rule."""
    return minority(as_posteriors(eta))


def nn_error(eta: ArrayLike) -> Array:
    """1 − Σ η_i²: in the limit, 1-NN decides class i with probability η_i."""
    return knn_error(eta, 1)


def noisy_nn_error(eta: ArrayLike, noise: float) -> Array:
    """P + ε(1 − cP/(c − 1)), when each training label becomes another with the chance ε."""
    clean, classes = nn_error(eta), np.shape(eta)[-1]
    return clean + noise * (1 - classes * clean / (classes - 1))


def knn_error(eta: ArrayLike, k: int) -> Array:
    """The limit of k-NN: its votes are Multinomial(k, η), and a tie is split evenly."""
    eta = as_posteriors(eta)
    return error_of(majority(eta, k), eta)


def two_class_error(r: ArrayLike, k: int) -> Array:
    """a_k(r) = r + (1 − 2r) Pr[Bin(k, r) > k/2], for odd k; an even k errs as k − 1 does."""
    r, odd = np.asarray(r, float), k - 1 + k % 2
    return r + (1 - 2 * r) * binomial_tail(odd, odd // 2 + 1, r)


def cover_hart(bayes: ArrayLike, classes: int) -> Array:
    """P*(2 − cP*/(c − 1)), the most that 1-NN errs in the limit."""
    bayes = _as_rate(bayes, classes)
    return bayes * (2 - classes * bayes / (classes - 1))


def cover_hart_inverse(nn_limit: ArrayLike, classes: int) -> Array:
    """The least Bayes error that a 1-NN limit P allows: (c − 1)/c · (1 − √(1 − cP/(c − 1)))."""
    nn_limit = _as_rate(nn_limit, classes)
    return nn_limit / (1 + np.sqrt(np.maximum(1 - classes * nn_limit / (classes - 1), 0)))


def knn_bound(bayes: ArrayLike, k: int) -> Array:
    """C_k(P*), for two classes: the least concave function above a_k on [0, ½]."""
    bayes = _as_rate(bayes, 2)
    touch, slope = tangent(k)
    return np.where(bayes < touch, slope * bayes, two_class_error(bayes, k))


@cache
def tangent(k: int) -> tuple[float, float]:
    """Where the line from the origin touches a_k, and its slope: the greatest a_k(r)/r."""
    if k <= 2:
        return 0.0, 2.0
    # The tangent point lies within about 1/√k of ½, and far below it the ratio is flat.
    span = max(1e-9, 0.5 - 2 / np.sqrt(k)), 0.5
    best = optimize.minimize_scalar(
        lambda r: -two_class_error(r, k) / r, bounds=span, options={"xatol": 1e-12}
    )
    return float(best.x), float(-best.fun)


def root_k_bound(bayes: ArrayLike, k: int) -> Array:
    """P* + 1/√(ke), which the two-class k-NN limit never exceeds."""
    return np.asarray(bayes, float) + 1 / np.sqrt(k * np.e)


def three_vote_error(eta: ArrayLike) -> Array:
    """pq + 4p²q², the limit of 3-NN with two classes."""
    pq = np.prod(as_posteriors(eta), axis=-1)
    return pq + 4 * pq**2


def ratio_bound(k: int) -> float:
    """The most that P_k/P* can be, for odd k: (17 + 7√7)/27 at k = 3, and at most 1 + 1/√k."""
    return (17 + 7 * np.sqrt(7)) / 27 if k == 3 else 1 + 1 / np.sqrt(k)


def leave_one_out_bound(n: int, k: int) -> float:
    """(6k + 1)/N, above the mean square of the leave-one-out error less the sample's own."""
    return (6 * k + 1) / n


def too_few_in_ball(mass: ArrayLike, n: int | Array, k: int = 1) -> Array:
    """The chance that a ball holds fewer than k of n points; for k = 1, (1 − mass)^n."""
    return special.betaincc(k, n - k + 1, mass)


def gap_exponent(d: int) -> float:
    """On smooth problems, P_N − P is proportional to this power of N."""
    return -2 / d


def triangular_gap(n: ArrayLike, d: int) -> Array:
    """1-NN's P_N − P on the triangular problem, to first order. It all comes from two faces."""
    constant = special.gamma(1 + 2 / d) * (2 ** (2 / d) - 1) / np.exp(2 / d * log_ball_volume(d))
    return constant * np.asarray(n, float) ** gap_exponent(d)


def gaussian_gap(n: ArrayLike, d: int, shift: float, k: int = 1) -> Array:
    """P_N − P_k to first order, for two unit Gaussians `shift` apart, d ≥ 3 and odd k.

    It is c₂N^(−2/d), with c₂ = 2ΔK (2π)^((d−1)/d) (1 − 2/d)^(−(d−1)/2) ∫ h^(1−2/d) t (p − q) pq g′.
    Along the axis t, h is the density, p and q the posteriors, and g′ the slope in p of the chance
    of winning the vote.
    """

    def integrand(t: float) -> float:
        p, q = special.expit(shift * t), special.expit(-shift * t)
        h = np.mean(stats.norm.pdf(t, [-shift / 2, shift / 2]))
        return h ** (1 - 2 / d) * t * (p - q) * p * q * k * stats.binom.pmf(k // 2, k - 1, p)

    radii = special.poch(k + 1, 2 / d) / (2 * (d + 2) * np.exp(2 / d * log_ball_volume(d)))
    across = (2 * np.pi) ** ((d - 1) / d) * (1 - 2 / d) ** (-(d - 1) / 2)
    along = 2 * integrate.quad(integrand, 0, np.inf)[0]
    return 2 * shift * radii * across * along * np.asarray(n, float) ** gap_exponent(d)


def triangular_nn_error(n: ArrayLike) -> Array:
    """The exact 1-NN error on the densities 2x and 2 − 2x, from n points."""
    n = np.asarray(n, float)
    return 1 / 3 + (3 * n + 5) / (2 * (n + 1) * (n + 2) * (n + 3))


def _as_rate(error: ArrayLike, classes: int) -> Array:
    error, guessing = np.asarray(error, float), 1 - 1 / classes
    if not ((error > -1e-4) & (error < guessing + 1e-4)).all():  # an integral may overshoot
        raise InputError(f"with {classes} classes, this error rate must be from 0 to {guessing:g}")
    return error.clip(0, guessing)
