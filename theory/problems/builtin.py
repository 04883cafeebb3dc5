"""The built-in problems. Each is a function whose name and parameters the command line knows."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np

from theory.basics import InputError
from theory.distributions import Component, Gaussian, Product, axis
from theory.distributions.components import check_size
from theory.problems.problem import Problem
from theory.votes import as_posteriors

Definition = tuple[list[Any], Sequence[float] | None]  # classes, and priors unless they are equal

BUILT_IN: dict[str, Callable[..., Problem]] = {}
UNIT = axis("uniform")


def built_in[**P](define: Callable[P, Definition]) -> Callable[P, Problem]:
    name = define.__name__.replace("_", "-")

    @wraps(define)
    def make(*args: P.args, **kwargs: P.kwargs) -> Problem:
        return Problem.from_distributions(*define(*args, **kwargs), name=name)

    BUILT_IN[name] = make
    return make


@built_in
def gaussians(
    d: int = 1, shift: float = 2.0, classes: int = 2, priors: Sequence[float] = ()
) -> Definition:
    """Unit Gaussians in a row along the first axis, shift apart; equally likely by default."""
    check_size(d, classes := len(priors) if classes == 2 and len(priors) > 2 else classes)
    return [Gaussian(np.r_[i * shift, np.zeros(d - 1)]) for i in range(classes)], priors or None


@built_in
def triangular(d: int = 1) -> Definition:
    """The densities 2x and 2 − 2x on the first axis of a unit cube."""
    check_size(d, 2)
    return [Product((axis("triang", c=peak), *[UNIT] * (d - 1))) for peak in (1, 0)], None


@built_in
def flat(posterior: Sequence[float] = (0.8, 0.2), d: int = 1) -> Definition:
    """The same posterior everywhere on a unit cube."""
    check_size(d, len(posterior))
    return [Product((UNIT,) * d)] * len(posterior), posterior


@built_in
def two_level(
    first: Sequence[float] = (0.75, 0.25), second: Sequence[float] = (1, 0), share: float = 0.5
) -> Definition:
    """One posterior on a share of the line, and another on the rest."""
    if len(first) != len(second) or not 0 <= share <= 1:
        raise InputError("the two posteriors must be of one length, and the share from 0 to 1")
    joint = np.c_[share * as_posteriors(first), (1 - share) * as_posteriors(second)]
    pieces = Product((UNIT,)), Product((axis("uniform", 2),))
    classes = [
        list(zip(row / row.sum(), pieces, strict=True)) if row.any() else pieces[0] for row in joint
    ]
    return classes, joint.sum(axis=1).tolist()


@built_in
def shared_interval(c: int = 3, s: float = 0.2) -> Definition:
    """c classes that share one interval and each own another, with Bayes error s."""
    _check_bayes_error(c, s)
    shared = min(c * s / (c - 1), 1)
    pieces = [((0, shared), (i, 1 - shared)) for i in range(1, c + 1)]
    return [[(w, Product((axis("uniform", a, w),))) for a, w in p if w] for p in pieces], None


@built_in
def cover_hart_lower(c: int = 2, bayes: float = 0.2) -> Definition:
    """Attains the lower Cover-Hart bound: each point is certain, or a pure guess."""
    return shared_interval.__wrapped__(c, bayes)  # type: ignore[attr-defined]


@built_in
def cover_hart_upper(c: int = 2, bayes: float = 0.2) -> Definition:
    """Attains the upper Cover-Hart bound: the error is spread evenly over the other classes."""
    _check_bayes_error(c, bayes)
    return [Product((UNIT,))] * c, [1 - bayes] + [bayes / (c - 1)] * (c - 1)


@built_in
def fukunaga_ii() -> Definition:
    """Fukunaga's I-I: two unit Gaussians 2.56 apart, in 8 dimensions."""
    return [Gaussian(np.zeros(8)), Gaussian(np.r_[2.56, np.zeros(7)])], None


@built_in
def fukunaga_i4i() -> Definition:
    """Fukunaga's I-4I: N(0, I) against N(0, 4I), in 8 dimensions."""
    return [Gaussian(np.zeros(8)), Gaussian(np.zeros(8), 4)], None


@built_in
def fukunaga_ilambda() -> Definition:
    """Fukunaga's I-Λ: means and covariances both differ, in 8 dimensions."""
    mean = [3.86, 3.1, 0.84, 0.84, 1.64, 1.08, 0.26, 0.01]
    variances = [8.41, 12.06, 0.12, 0.22, 1.49, 1.77, 0.35, 2.73]
    return [Gaussian(np.zeros(8)), Gaussian(mean, variances)], None


@built_in
def ripley() -> Definition:
    """Ripley's synthetic problem: two Gaussians a class, in the plane."""
    centres = [[(-0.7, 0.3), (0.3, 0.3)], [(-0.3, 0.7), (0.4, 0.7)]]
    return [_even_mixture(means, 0.03) for means in centres], None


@built_in
def twonorm(d: int = 20) -> Definition:
    """Breiman's twonorm: unit Gaussians at ±(a, …, a), with a = 2/√d."""
    check_size(d, 2)
    a = np.full(d, 2 / np.sqrt(d))
    return [Gaussian(a), Gaussian(-a)], None


@built_in
def threenorm(d: int = 20) -> Definition:
    """Breiman's threenorm: both twonorm Gaussians, against one at (a, −a, a, …)."""
    check_size(d, 3)
    a = np.full(d, 2 / np.sqrt(d))
    return [_even_mixture([a, -a], 1), Gaussian(a * (-1) ** np.arange(d))], None


@built_in
def ringnorm(d: int = 20, shift: float = 1.0) -> Definition:
    """Breiman's ringnorm: N(0, 4I) against a unit Gaussian at (a, …, a), with a = shift/√d."""
    check_size(d, 2)
    return [Gaussian(np.zeros(d), 4), Gaussian(np.full(d, shift / np.sqrt(d)))], None


@built_in
def ten_centres() -> Definition:
    """Ten Gaussians a class in the plane, their centres drawn once about (1, 0) and (0, 1)."""
    first = zip(
        [1.11, 0.2, 2.21, 0.81, 0.42, 0.93, 0.74, -0.43, 0.0, 0.1],
        [-0.08, -2.15, -0.48, -0.88, -1.05, 0.11, 0.6, 0.91, -0.41, -0.53],
        strict=True,
    )
    second = zip(
        [-0.45, 2.43, -0.14, -0.11, 1.25, 1.33, 0.49, 2.34, -1.26, 2.18],
        [1.46, -0.02, -1.07, 1.17, 2.46, 1.22, 0.57, 0.68, 0.86, 1.65],
        strict=True,
    )
    return [_even_mixture(list(means), 0.2) for means in (first, second)], None


@built_in
def separable(margin: float = 0.1, d: int = 2) -> Definition:
    """Two uniform boxes, each a margin away from the plane x₁ = 0 that parts them."""
    check_size(d, 2)
    if not margin > 0:
        raise InputError(f"the margin must be positive, not {margin}")
    rest = [axis("uniform", -1, 2)] * (d - 1)
    return [Product((axis("uniform", start), *rest)) for start in (margin, -1 - margin)], None


def _even_mixture(means: Sequence[Any], variance: float) -> list[tuple[float, Component]]:
    return [(1 / len(means), Gaussian(mean, variance)) for mean in means]


def _check_bayes_error(classes: int, error: float) -> None:
    check_size(1, classes)
    if classes < 2:
        raise InputError("a problem needs at least two classes")
    if not 0 <= error <= (classes - 1) / classes:
        raise InputError(f"the Bayes error must be from 0 to (c − 1)/c, not {error}")
