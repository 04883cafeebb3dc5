"""Expectations over a mixture, each with a bound on its numerical error."""

from collections.abc import Callable

from theory.basics import Array, Integral
from theory.distributions import Mixture
from theory.integration.convolution import by_convolution, separable
from theory.integration.quadrature import Integrand, on_line, on_plane
from theory.integration.reduction import reduced
from theory.integration.sampling import by_histogram, by_sobol


def average(mixture: Mixture, g: Integrand) -> Integral:
    """E[g(X, posterior at X)]."""
    method = {1: on_line, 2: on_plane}.get(mixture.dim, by_sobol)
    return method(mixture, g)


def expect(mixture: Mixture, f: Callable[[Array], Array]) -> Integral:
    """E[f(posterior)], in as few dimensions as determine the posterior."""
    mixture = reduced(mixture)
    if mixture.dim > 2 and separable(mixture):
        return by_convolution(mixture, f)
    if mixture.dim > 2 and mixture.classes == 2:
        return by_histogram(mixture, f)
    return average(mixture, lambda _, eta: f(eta))
