"""Expectations over a mixture, each with a bound on its numerical error."""

from collections.abc import Callable
from typing import Any

import numpy as np

from theory.basics import Array, Integral
from theory.distributions import Mixture
from theory.distributions.proposal import errors_are_rare, for_overlaps
from theory.integration.convolution import by_convolution, separable
from theory.integration.quadrature import ROUNDING, Integrand, on_line, on_plane
from theory.integration.reduction import reduced
from theory.integration.sampling import FULL, Effort, by_histogram, by_posteriors, by_sobol

MOST_IN_PLANE = 64  # components; with more, nested panels are dearer than Sobol' points


def average(mixture: Mixture, g: Integrand, effort: Effort = FULL) -> Integral:
    """E[g(X, posterior at X)]. Off the line, less than the full effort means sampling."""
    if mixture.has_atoms:
        return beside_atoms(mixture, g, lambda rest: average(rest, g, effort))
    if mixture.dim == 1:
        return on_line(mixture, g)
    if effort == FULL and _suits_the_plane(mixture):
        return on_plane(mixture, g, _plane_tolerance(mixture))
    return by_sobol(mixture, g, effort)


def expect(mixture: Mixture, f: Callable[[Array], Array], effort: Effort = FULL) -> Integral:
    """E[f(posterior)], in as few dimensions as determine the posterior."""
    if mixture.has_atoms:
        return beside_atoms(mixture, lambda _, eta: f(eta), lambda rest: expect(rest, f, effort))
    mixture = reduced(mixture)
    if mixture.disjoint:
        return Integral(mixture.priors @ f(np.eye(mixture.classes)), ROUNDING)
    if mixture.dim == 1 or (effort == FULL and _suits_the_plane(mixture)):
        return average(mixture, lambda _, eta: f(eta))
    if effort == FULL and separable(mixture):
        return by_convolution(mixture, f)
    if effort == FULL and mixture.classes == 2 and not errors_are_rare(mixture):
        return by_histogram(mixture, f)
    return by_posteriors(mixture, f, effort)


def on_atoms(mixture: Mixture, g: Integrand) -> Any:
    """The part of E[g] that comes from atoms."""
    points, masses = mixture.atoms
    joint = mixture.by_class(masses)
    total = joint.sum(axis=0)
    return np.squeeze(total @ g(points, (joint / total).T))[()]


def beside_atoms(mixture: Mixture, g: Integrand, over: Callable[[Mixture], Integral]) -> Integral:
    """The sum over the atoms, and the integral `over` the rest."""
    share, rest = mixture.continuous
    value, accuracy = over(rest) if rest else (0, 0)
    return Integral(on_atoms(mixture, g) + share * value, share * accuracy + ROUNDING)


def _suits_the_plane(mixture: Mixture) -> bool:
    return mixture.dim == 2 and not mixture.has_poles and len(mixture.components) <= MOST_IN_PLANE


def _plane_tolerance(mixture: Mixture) -> float:
    """For each panel. Two spherical Gaussians land here from any dimension, and are promised the
    line's accuracy; and a rare error rate is still found to a small share of itself."""
    tolerance = 1e-10 if len(mixture.components) <= 2 else 1e-9
    return min(tolerance, max(1e-5 * for_overlaps(mixture).bayes_error, 1e-12))
