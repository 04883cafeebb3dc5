"""Expectations over a mixture, each with a bound on its numerical error."""

from collections.abc import Callable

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
    if mixture.dim == 1:
        return on_line(mixture, g)
    if effort == FULL and _suits_the_plane(mixture):
        return on_plane(mixture, g, _plane_tolerance(mixture))
    return by_sobol(mixture, g, effort)


def expect(mixture: Mixture, f: Callable[[Array], Array], effort: Effort = FULL) -> Integral:
    """E[f(posterior)], in as few dimensions as determine the posterior."""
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


def _suits_the_plane(mixture: Mixture) -> bool:
    return mixture.dim == 2 and not mixture.has_poles and len(mixture.components) <= MOST_IN_PLANE


def _plane_tolerance(mixture: Mixture) -> float:
    """For each panel. Two spherical Gaussians land here from any dimension, and are promised the
    line's accuracy; and a rare error rate is still found to a small share of itself."""
    tolerance = 1e-10 if len(mixture.components) <= 2 else 1e-9
    return min(tolerance, max(1e-5 * for_overlaps(mixture).bayes_error, 1e-12))
