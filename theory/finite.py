"""Exact rates from a sample of finite size, where the masses of balls are known.

The ball about a query out to its (k + 1)-th neighbour has a Beta(k + 1, n − k) mass, and the k
points inside are independent draws from it. So they vote by the classes' shares of that mass.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special, stats
from scipy.optimize import elementwise

from theory.basics import Array, InputError, Integral
from theory.distributions import Mixture
from theory.integration.adaptive import integrate
from theory.integration.quadrature import landmarks, on_line, on_plane
from theory.integration.reduction import cylindrical, spherical
from theory.nearest import error_of
from theory.problems.problem import Problem
from theory.rejecting import rates_of, reaches_quorum
from theory.votes import majority


class Intervals:
    """Balls on the line."""

    def __init__(self, mixture: Mixture) -> None:
        self.queries, self.tolerance = mixture, 1e-10
        self.average = partial(on_line, mixture, tolerance=1e-9)
        self._axes = [component.axes[0] for component in mixture.components]
        self._landmarks = landmarks(self._axes)

    def masses(self, x: Array, radius: Array) -> Array:
        return np.array([axis.mass_within(x[:, 0], radius) for axis in self._axes])

    def growth(self, x: Array, radius: Array) -> Array:
        """The derivative of each component's mass in the radius."""
        ends = x[:, 0] + np.array([-radius, radius])
        off_poles = ~np.isin(ends, [pole for axis in self._axes for pole in axis.poles])
        return np.sum(np.exp([axis.log_density(ends) for axis in self._axes]) * off_poles, axis=1)

    def landmark_radii(self, x: Array) -> Array:
        return abs(x - self._landmarks)


class Spheres:
    """Balls under two spherical Gaussians, for queries given along and across their axis."""

    def __init__(self, mixture: Mixture) -> None:
        self.queries, self.tolerance = cylindrical(mixture, keep_radius=True), 1e-7
        self.average = partial(on_plane, self.queries, tolerance=2e-6)
        self._dim = mixture.dim
        along = [component.axes[0] for component in self.queries.components]
        self._centres = np.array([[axis.loc] for axis in along])
        self._variances = np.array([[axis.scale**2] for axis in along])

    def _squared_distances(self, x: Array) -> Array:
        return (x[:, 0] - self._centres) ** 2 + x[:, 1] ** 2

    def masses(self, x: Array, radius: Array) -> Array:
        shift = self._squared_distances(x) / self._variances
        return special.chndtr(radius**2 / self._variances, self._dim, shift)

    def growth(self, x: Array, radius: Array) -> Array:
        shift = self._squared_distances(x) / self._variances
        square = radius**2 / self._variances
        density = stats.ncx2.pdf(square, self._dim, shift)
        if (
            tiny := (square < 1) & (square * shift < 1e3)
        ).any():  # where SciPy's may underflow to 0
            series = special.hyp0f1(self._dim / 2, square[tiny] * shift[tiny] / 4)
            density[tiny] = (
                stats.chi2.pdf(square[tiny], self._dim) * np.exp(-shift[tiny] / 2) * series
            )
        return density * 2 * radius / self._variances

    def landmark_radii(self, x: Array) -> Array:
        narrow = np.argmin(self._variances)
        spread = 7 * np.sqrt(self._variances[narrow])
        return np.maximum(np.sqrt(self._squared_distances(x)[narrow])[:, None] - spread, 0)


def has_finite_theory(problem: Problem) -> bool:
    law = problem.law
    return isinstance(law, Mixture) and (
        law.dim == 1 or (len(law.components) == 2 and all(map(spherical, law.components)))
    )


def finite_knn_error(problem: Problem, n: int, k: int = 1) -> Integral:
    """The error of k-NN trained on n points."""
    return finite_rates(problem, n, k, lambda shares, eta: error_of(majority(shares, k), eta))


def finite_reject_rates(problem: Problem, n: int, k: int, quorum: int) -> Integral:
    """The error and reject rate of the (k, k′) rule trained on n points."""
    return finite_rates(
        problem, n, k, lambda shares, eta: rates_of(reaches_quorum(shares, k, quorum), eta)
    )


def finite_rates(
    problem: Problem, n: int, k: int, rates: Callable[[Array, Array], Array]
) -> Integral:
    """E[rates(the chances of each vote, the query's posterior)], for k votes from n points."""
    if not has_finite_theory(problem):
        raise InputError(
            f"{problem.name} has no exact value at finite n, which needs a problem on the line or"
            " two spherical Gaussians; leave out n for the limit, or simulate it with a sweep"
        )
    if not 1 <= k <= n:
        raise InputError(f"k = {k} must be from 1 to n = {n}")
    mixture = problem.mixture
    if k == n:
        return problem.expect(lambda eta: rates(np.broadcast_to(mixture.priors, eta.shape), eta))
    balls = Intervals(mixture) if mixture.dim == 1 else Spheres(mixture)
    law = k + 1, float(n - k)
    levels = stats.beta.ppf([balls.tolerance / 100, 0.01, 0.7, 1 - balls.tolerance / 100], *law)

    def given_query(x: Array, eta: Array) -> Array:
        def over_radius(i: Array, log_radius: Array) -> Array:
            radius = np.exp(log_radius)
            joint = mixture.by_class(mixture.weights[:, None] * balls.masses(x[i], radius))
            mass = np.clip(joint.sum(axis=0), 1e-300, 1)
            density = stats.beta.pdf(mass, *law) * radius
            density *= mixture.weights @ balls.growth(x[i], radius)
            return np.c_[np.ones(len(i)), rates((joint / mass).T, eta[i])] * density[:, None]

        span = np.array([_log_radius(balls, mixture.weights, x, level, k) for level in levels]).T
        marks = np.log(np.maximum(balls.landmark_radii(x), 1e-300))
        edges = np.c_[span, np.clip(marks, span[:, :1], span[:, -1:])]
        sums, error = integrate(over_radius, edges, balls.tolerance, grain=1e-15)
        return np.c_[sums[:, 1:], error + abs(1 - sums[:, 0])]

    (*value, inner_error), outer_error = balls.average(given_query)
    return Integral(np.squeeze(value)[()], float(outer_error + inner_error))


def _log_radius(balls: Intervals | Spheres, weights: Array, x: Array, mass: float, k: int) -> Array:
    """The log radius at which each query's ball has this mass, to well within its spread."""

    def excess(log_radius: Array, *coordinates: Array) -> Array:
        found = weights @ balls.masses(np.array(coordinates).T, np.exp(log_radius))
        return special.logit(np.clip(found, 1e-300, 1 - 1e-16)) - special.logit(mass)

    mass = min(mass, 1 - 1e-14)
    scale = np.log(min(c.axes[0].scale for c in balls.queries.components))
    start = np.full(len(x), scale)
    bracket = elementwise.bracket_root(excess, start - 1, start + 1, args=tuple(x.T), maxiter=9)
    tolerances = {"fatol": 0.01 * min(1, np.sqrt(1 - mass) + 0.1, 10 / np.sqrt(k))}
    return elementwise.find_root(excess, bracket.bracket, args=tuple(x.T), tolerances=tolerances).x
