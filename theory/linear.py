"""Section 3.2: linear discriminants.

Weights a = (w₀, w) act on the augmented point y = (1, x). With two classes, a·y > 0 decides
class 0. A linear machine has a row of weights for each class, and decides by the largest.
"""

from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from theory import integration
from theory.basics import Array, InputError, Integral
from theory.distributions import Gaussian, Mixture, Product
from theory.integration import FULL
from theory.integration.projection import chance_positive
from theory.problems.problem import Problem

THRESHOLDS = ("prior", "midpoint", "mean")
ROUNDING = 1e-12
NO_LIMIT = "so the noise of the sample decides, and the rule has no limit"


def augmented(x: Array) -> Array:
    return np.concatenate([np.ones_like(x[..., :1]), x], axis=-1)


def signed(x: Array, y: Array) -> Array:
    """The augmented points, with those of the second class negated."""
    return augmented(x) * np.where(y == 0, 1.0, -1.0)[..., None]


def decide(a: Array, x: Array) -> Array:
    """The class that a two-class rule, or a linear machine, gives each point."""
    scores = x @ a[..., 1:].T + a[..., 0]
    return np.argmax(scores, axis=1) if a.ndim == 2 else (scores <= 0).astype(int)


def has_exact_error(problem: Problem) -> bool:
    law = problem.law
    return isinstance(law, Mixture) and law.classes == 2 and (law.gaussian or law.dim == 1)


def exact_error(problem: Problem, a: ArrayLike, loss: ArrayLike | None = None) -> Array:
    """The error of two-class rules, one along each last axis of `a`, where `has_exact_error`. With
    a loss, their risk.

    Under a Gaussian, a·y is normal with mean w₀ + w·μ and variance wᵀΣw.
    """
    a, mixture = np.asarray(a, float), problem.mixture
    w0, w, chances = a[..., 0], a[..., 1:], []
    for part, label in zip(mixture.components, mixture.labels, strict=True):
        side = 1 - 2 * int(label)
        with np.errstate(divide="ignore", invalid="ignore"):
            if mixture.gaussian:
                spread = np.sqrt(np.sum(w @ part.cov * w, axis=-1))
                wrong = special.ndtr(-side * (w0 + w @ part.mean) / spread)
            else:  # an atom on the cut goes to the second class
                cut = np.where(w[..., 0] > 0, cut := -w0 / w[..., 0], np.nextafter(cut, -np.inf))
                wrong = np.where(side * w[..., 0] > 0, part.axes[0].cdf(cut), part.axes[0].sf(cut))
        chances.append(np.where(w.any(axis=-1), wrong, (w0 > 0) == label))
    return _total(mixture, np.stack(chances, axis=-1), loss)


def _total(mixture: Mixture, wrong: Array, loss: ArrayLike | None) -> Array:
    """From each component's chance of the wrong decision, along the last axis."""
    if loss is not None:
        costs, labels = np.asarray(loss), mixture.labels
        wrong = wrong * costs[labels, 1 - labels] + (1 - wrong) * costs[labels, labels]
    return np.sum(wrong * mixture.weights, axis=-1)


def linear_error(problem: Problem, a: ArrayLike, loss: ArrayLike | None = None) -> Integral:
    """The error of a two-class rule, or of a linear machine, on any problem; or its risk."""
    a, mixture = np.asarray(a, float), problem.mixture
    scale = 1 if loss is None else np.asarray(loss).max()
    if a.ndim == 2 and len(a) == 2:
        a = a[0] - a[1]
    if a.ndim == 1 and has_exact_error(problem):
        return Integral(float(exact_error(problem, a, loss)), ROUNDING * scale)
    projects = all(isinstance(part, Gaussian | Product) for part in mixture.components)
    if a.ndim == 1 and problem.classes == 2 and projects:
        first, accuracies = np.array([chance_positive(part, a) for part in mixture.components]).T
        # It is quick and close, unless a tail is too heavy for a lattice.
        accuracy = mixture.weights @ accuracies
        if accuracy < (1e-6 if mixture.dim == 2 else FULL.accuracy):
            wrong = np.where(mixture.labels == 0, 1 - first, first).clip(0, 1)
            return Integral(float(_total(mixture, wrong, loss)), float(accuracy * scale))

    def cost(x: Array, eta: Array) -> Array:
        costs = 1 - eta if loss is None else eta @ np.asarray(loss)
        return costs[np.arange(len(x)), decide(a, x)]

    return integration.average(mixture, cost, problem.effort)


def solve_scatter(scatter: Array, b: Array) -> Array:
    """S⁻¹b, for stacks of both. A singular S is taken in the limit of a vanishing ridge.

    A direction with no scatter then dominates if the classes differ along it, as it should: a
    pseudo-inverse would throw that direction away.
    """
    scale = np.sqrt(np.diagonal(scatter, axis1=-2, axis2=-1))
    scale = np.where(scale > 0, scale, np.abs(b).max(axis=-1))
    scale = np.where(scale > 0, scale, 1)[..., None]
    unit = scatter / scale / np.swapaxes(scale, -1, -2)
    return np.linalg.solve(unit + 1e-12 * np.eye(unit.shape[-1]), b / scale) / scale


def fisher_machine(priors: Array, means: Array, within: Array, threshold: str = "prior") -> Array:
    """Each class's weights w_i = S_w⁻¹m_i, for stacks of class shares, means and pooled scatter.

    Two classes part at the `midpoint` of their means, at the overall `mean`, or at the midpoint
    moved by the log ratio of the `prior`s. A class with no share is never decided.
    """
    if threshold not in THRESHOLDS:
        raise InputError(f"unknown threshold {threshold!r}: use {', '.join(THRESHOLDS)}")
    if threshold == "mean" and priors.shape[-1] > 2:
        raise InputError("the overall-mean threshold is for two classes")
    overall = np.sum(priors[..., None] * means, axis=-2, keepdims=True)
    offsets = np.where(priors[..., None] > 0, means - overall, 0)
    w = np.swapaxes(solve_scatter(within, np.swapaxes(offsets, -1, -2)), -1, -2)
    w0 = -np.sum(w * (overall if threshold == "mean" else overall + offsets / 2), axis=-1)
    absent = priors == 0
    w0 += np.log(np.where(absent, 1, priors)) if threshold == "prior" else 0
    return np.concatenate([np.where(absent, -1e300, w0)[..., None], w], axis=-1)


def class_moments(problem: Problem) -> tuple[Array, Array, Array]:
    """The priors, the classes' means, and their pooled covariance."""
    mixture = problem.mixture
    means = np.array([part.mean for part in mixture.components])
    covs = np.array([part.cov for part in mixture.components])
    if not (np.isfinite(means).all() and np.isfinite(covs).all()):
        raise InputError(f"{problem.name} has no finite variance, so this rule has no limit")
    centres = mixture.by_class(mixture.weights[:, None] * means)
    centres /= np.maximum(mixture.priors, 1e-300)[:, None]
    offsets = means - centres[mixture.labels]
    within = np.tensordot(mixture.weights, covs + offsets[:, :, None] * offsets[:, None], 1)
    return mixture.priors, centres, within


def population_fisher(problem: Problem, threshold: str = "prior") -> Array:
    """The linear machine that Fisher's rule tends to."""
    priors, means, within = class_moments(problem)
    machine = fisher_machine(priors, means, within, threshold)
    for i, j in combinations(np.flatnonzero(priors), 2):
        tied = _vanishes(machine[i] - machine[j], means[i], within)
        if tied and (problem.classes == 2 or decide(machine, means[[i]])[0] in (i, j)):
            raise InputError(f"on {problem.name} two classes tie everywhere, {NO_LIMIT}")
    return machine


def _vanishes(a: Array, centre: Array, within: Array) -> bool:
    """Whether a·y, which has no unit, is zero to rounding over the bulk of the points."""
    return bool(abs(a[0] + a[1:] @ centre) + np.sqrt(a[1:] @ within @ a[1:]) < 1e-9)


def population_mse(problem: Problem) -> Array:
    """The weights that least squares tends to with b = 1: the best fit to η₁ − η₂."""
    check_two_classes(problem.classes, "least squares")
    (p, q), (first, second), within = class_moments(problem)
    gap = (first - second)[:, None]
    w = 2 * p * q * solve_scatter(within + p * q * gap * gap.T, gap)[:, 0]
    a = np.r_[p - q - w @ (p * first + q * second), w]
    if _vanishes(a, first, within):
        raise InputError(f"on {problem.name} the best fit is the zero function, {NO_LIMIT}")
    return a


def best_linear(problem: Problem) -> Array:
    """The weights of the linear rule with the least error, on the line or for two Gaussians."""
    check_two_classes(problem.classes, "the best linear rule")
    mixture = problem.mixture
    if mixture.dim == 1:
        levels, (axes,) = special.ndtr(np.linspace(-7, 7, 281)), mixture.columns
        cuts = np.unique(np.concatenate([np.r_[a.ppf(levels), a.corners] for a in axes]))
        return _best_cut(problem, np.ones(1), cuts[np.isfinite(cuts)])[1]
    if not (mixture.gaussian and len(mixture.components) == 2):
        raise InputError("the best linear rule is known only on the line and for two Gaussians")
    first, second = mixture.components

    def along(w: Array) -> tuple[float, Array]:
        w = w / np.linalg.norm(w)
        z = np.linspace(-7, 7, 57)
        cuts = [w @ c.mean + z * np.sqrt(w @ c.cov @ w) for c in (first, second)]
        return _best_cut(problem, w, np.unique(cuts))

    # At an optimum w ∝ (sΣ₁ + tΣ₂)⁻¹(μ₁ − μ₂) (Anderson and Bahadur), or, where that is singular,
    # w is a generalised eigenvector. Descend from the best of both kinds.
    angles = np.linspace(0.001, np.pi, 60)
    pencil = [np.cos(t) * first.cov + np.sin(t) * second.cov for t in angles]
    starts = [np.linalg.pinv(s) @ (first.mean - second.mean) for s in pencil]
    starts += list(np.linalg.eig(np.linalg.solve(first.cov, second.cov))[1].real.T)
    _, start = min((along(w) for w in starts if w.any()), key=lambda found: found[0])
    # Searching in the first Gaussian's standard units makes the problem well scaled.
    frame = np.eye(mixture.dim + 1)
    frame[1:, 1:] = np.linalg.inv(np.linalg.cholesky(first.cov)).T
    frame[0, 1:] = -first.mean @ frame[1:, 1:]
    start = np.linalg.solve(frame, start)
    best = optimize.minimize(
        lambda a: exact_error(problem, frame @ a), start / np.linalg.norm(start), tol=1e-10
    )
    return frame @ best.x


def _best_cut(problem: Problem, w: Array, cuts: Array) -> tuple[float, Array]:
    """The least error along w, and its weights, refined from the best of these thresholds."""
    rules = [np.r_[side, 0 * w] for side in (1, -1)]
    for side in (1, -1):
        weights = side * np.c_[-cuts, np.tile(w, (len(cuts), 1))]
        i = int(np.argmin(exact_error(problem, weights)))
        low, high = weights[max(i - 1, 0)], weights[min(i + 1, len(cuts) - 1)]
        between = optimize.minimize_scalar(
            lambda t, a=low, b=high: exact_error(problem, a + t * (b - a)),
            bounds=(0, 1),
            options={"xatol": 1e-9},
        )
        rules += [weights[i], low + between.x * (high - low)]
    errors = exact_error(problem, rules)
    return float(errors.min()), rules[int(errors.argmin())]


def fisher_criterion(w: Array, gap: Array, within: Array) -> Array:
    """J(w) = wᵀS_b w / wᵀS_w w, where S_b is the outer product of the gap between the means."""
    return (w @ gap) ** 2 / np.sum(w @ within * w, axis=-1)


def fisher_excess(distance: float, d: int, per_class: ArrayLike) -> Array:
    """Fisher's error above Bayes to first order: e^(−Δ²/8) ((1 + Δ²/4)d − 1)/(2√(2π) Δ n).

    For two Gaussians Δ apart with one covariance, equal priors and the midpoint threshold.
    """
    spread = np.exp(-(distance**2) / 8) * ((1 + distance**2 / 4) * d - 1)
    return spread / (2 * np.sqrt(2 * np.pi) * distance * np.asarray(per_class))


def margin(signed: Array) -> float:
    """γ = max over unit a of min a·y, for signed augmented points; 0 if they are not separable.

    The shortest a with Ya ≥ 1 is a least-distance problem, which reduces to non-negative least
    squares (Lawson and Hanson).
    """
    columns = np.vstack([signed.T, np.ones(len(signed))])
    weights, _ = optimize.nnls(columns, np.r_[np.zeros(signed.shape[1]), 1])
    a = signed.T @ weights
    return float(max(np.min(signed @ a), 0) / np.linalg.norm(a)) if a.any() else 0.0


def perceptron_bound(signed: Array) -> float:
    """(R/γ)², the most updates that the perceptron needs from a = 0 with a constant step."""
    gamma = margin(signed)
    return float(np.max(np.sum(signed**2, axis=1)) / gamma**2) if gamma else np.inf


def check_two_classes(classes: int, what: str) -> None:
    if classes > 2:
        raise InputError(f"{what} is for two classes, not {classes}")
