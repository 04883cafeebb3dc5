"""Expectations on the line and in the plane.

The first panels follow every component's own quantiles, so none is too narrow or too distant to
be seen. The density is integrated alongside, and whatever it lacks of 1 counts as error.
"""

from collections.abc import Callable, Iterable
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from theory.basics import Array, Integral
from theory.distributions import Axis, Gaussian, Mixture
from theory.integration import poles
from theory.integration.adaptive import integrate
from theory.integration.progress import Progress

Integrand = Callable[[Array, Array], Array]  # of points and their posteriors
ROUNDING = 1e-13


def on_line(
    mixture: Mixture, g: Integrand, tolerance: float = 1e-11, marks: ArrayLike = ()
) -> Integral:
    """`marks` are further points at which g may change fast."""
    axes = [component.axes[0] for component in mixture.components]
    beside_poles = poles.slivers(axes)

    def integrand(_: Array, x: Array) -> Array:
        log_density, eta = mixture.density_and_posterior(x[:, None])
        for sliver in beside_poles:
            log_density[sliver.holds(x)] = -np.inf
        return _weighted(g, x[:, None], eta, np.exp(log_density))

    edges = np.concatenate(
        [landmarks(axes), np.ravel(marks), *(sliver.ends for sliver in beside_poles)]
    )
    (sums,), (error,) = integrate(integrand, edges[None], tolerance, progress=Progress())
    for sliver in beside_poles:
        (own, own_error), (again, _) = (
            _in_sliver(mixture, g, sliver, i, tolerance) for i in (0, 1)
        )
        sums, error = sums + own, error + own_error + 2 * abs(own - again).max()
    return _checked(sums, error + sum(axis.unresolved for axis in axes))


def on_plane(mixture: Mixture, g: Integrand, tolerance: float) -> Integral:
    parts = list(zip(mixture.components, mixture.weights, strict=True))
    upright = landmarks(c.axes[1] for c in mixture.components if c.independent)
    slanted: list[Any] = [c for c in mixture.components if not c.independent]

    def over_x(_: Array, x: Array) -> Array:
        marginal = sum(w * np.exp(c.axes[0].log_density(x)) for c, w in parts) + np.zeros_like(x)
        log_marginal = np.log(np.maximum(marginal, 1e-300))

        def over_y(i: Array, y: Array) -> Array:
            points = np.array([x[i], y]).T
            log_density, eta = mixture.density_and_posterior(points)
            return _weighted(g, points, eta, np.exp(log_density - log_marginal[i]))

        edges = [np.tile(upright, (len(x), 1))]
        edges += [c.across(x) for c in slanted]
        sums, errors = integrate(over_y, np.hstack(edges), tolerance / 20)
        return marginal[:, None] * np.c_[sums, errors]

    axes = [c.axes[0] for c in mixture.components] + _crossings(mixture)
    (sums,), (error,) = integrate(over_x, landmarks(axes)[None], tolerance, progress=Progress())
    return _checked(sums[:-1], error + sums[-1])


def landmarks(axes: Iterable[Axis]) -> Array:
    """Panel edges for these distributions: corners, and quantiles rounded so that many coincide."""
    points = [np.empty(0)]
    for axis in set(axes):
        marks = axis.quantiles
        gaps = np.diff(marks) if len(marks) > 1 else np.ones(1)
        octave = np.floor(np.log2(np.minimum(np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]])))
        # These grids nest, and miss every round number: a boundary that lay on an edge would not
        # be closed in on, and the narrow band of close votes beside it would go unseen.
        step, phase = np.pi / 3 * 2**octave, (1 + octave % 2) / 3
        rounded = (np.round(marks / step - phase) + phase) * step
        rounded[0], rounded[-1] = min(rounded[0], marks[0]), max(rounded[-1], marks[-1])
        points += [axis.corners, rounded]
    return np.unique(np.concatenate(points))


def _crossings(mixture: Mixture) -> list[Axis]:
    """Where two thin Gaussians cross, a stretch of the first axis far shorter than either."""
    found: list[Axis] = []
    gaussians = [c for c in mixture.components if isinstance(c, Gaussian)]
    for a, b in combinations(gaussians, 2):
        gain = a.cov @ np.linalg.inv(a.cov + b.cov)
        variance = (gain @ b.cov)[0, 0]
        if 0 < variance < min(a.cov[0, 0], b.cov[0, 0]) / 16:
            found += Gaussian((a.mean + gain @ (b.mean - a.mean))[0], variance).axes
    return found


def _in_sliver(
    mixture: Mixture, g: Integrand, sliver: poles.Sliver, nearer: int, tolerance: float
) -> tuple[Array, float]:
    """The integral beside a pole, taken over the depth, and its error."""
    masses, exponents = sliver.power_laws([c.axes[0] for c in mixture.components], nearer)

    def integrand(_: Array, depth: Array) -> Array:
        with np.errstate(divide="ignore"):
            logs = np.log(masses * exponents)[:, None] - np.outer(exponents, depth)
        log_density, eta = mixture.combine(logs)
        x = sliver.pole + sliver.reach * np.exp(-depth)
        return _weighted(g, x[:, None], eta, np.exp(log_density))

    (sums,), (error,) = integrate(integrand, poles.depths(exponents)[None], tolerance)
    return sums, error


def _weighted(g: Integrand, x: Array, eta: Array, density: Array) -> Array:
    """Columns of the density and of g times it. g is not asked where there is no mass."""
    live = density > 0
    live[0] |= not live.any()  # g must still say how many values it has
    if live.all():
        return np.column_stack([np.ones(len(x)), g(x, eta)]) * density[:, None]
    values = np.column_stack([np.ones(live.sum()), g(x[live], eta[live])])
    columns = np.zeros((len(x), values.shape[1]))
    columns[live] = values * density[live, None]
    return columns


def _checked(sums: Array, error: float) -> Integral:
    mass, values = sums[0], sums[1:]
    return Integral(values.squeeze()[()], float(error + abs(1 - mass) + ROUNDING))
