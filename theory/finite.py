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
from theory.distributions import Atoms, Mixture
from theory.integration import beside_atoms
from theory.integration.adaptive import integrate
from theory.integration.quadrature import landmarks, on_line, on_plane
from theory.integration.reduction import cylindrical, spherical
from theory.nearest import error_of
from theory.problems.problem import Problem
from theory.rejecting import rates_of, reaches_quorum
from theory.votes import majority

MOST_ATOMS = 2000  # each query sorts them all


class Intervals:
    """Balls on the line."""

    def __init__(self, mixture: Mixture) -> None:
        self.queries, self.tolerance = mixture, 1e-10
        self.average: Callable[..., Integral] = partial(on_line, mixture, tolerance=1e-9)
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


class IntervalsWithAtoms(Intervals):
    """Ties are broken at random, so a ball that reaches an atom takes in its mass little by little.
    Here that takes a `stretch` of the radius, during which the ball itself stays as it is."""

    def __init__(self, mixture: Mixture) -> None:
        (self._points, masses), (_, rest) = mixture.atoms, mixture.continuous
        if len(self._points) > MOST_ATOMS:
            raise InputError(f"an exact value at finite n takes at most {MOST_ATOMS:,} atoms")
        self._masses = masses / mixture.weights[:, None]
        self.queries, self.tolerance = mixture, 1e-10
        self._spread = [not isinstance(part, Atoms) for part in mixture.components]
        self._axes = [part.axes[0] for part in rest.components] if rest else []
        self._landmarks = landmarks(self._axes)
        self._stretch = min(part.axes[0].scale for part in mixture.components)
        self.average = lambda g: beside_atoms(
            mixture, g, partial(on_line, g=g, tolerance=1e-9, marks=self._points)
        )

    def masses(self, x: Array, radius: Array) -> Array:
        within, masses, _ = self._reached(x, radius)
        if self._axes:
            masses[self._spread] = super().masses(x, within)
        return masses

    def growth(self, x: Array, radius: Array) -> Array:
        within, _, growth = self._reached(x, radius)
        if self._axes:
            growth[self._spread] = super().growth(x, within) * ~growth.any(axis=0)
        return growth

    def landmark_radii(self, x: Array) -> Array:
        distances, _ = self._shells(x[:, 0])
        marks, passed = abs(x - self._landmarks), np.arange(distances.shape[1])
        marks += self._stretch * np.sum(distances[:, None] < marks[..., None], axis=-1)
        return np.c_[
            marks, distances + self._stretch * passed, distances + self._stretch * (passed + 1)
        ]

    def _shells(self, x: Array) -> tuple[Array, Array]:
        """Each query's distinct distances to atoms, then ∞; and each component's mass at each."""
        order = np.argsort(apart := abs(x[:, None] - self._points.T), axis=1)
        apart, rows = np.take_along_axis(apart, order, axis=1), np.arange(len(x))[:, None]
        shell = np.cumsum(np.diff(apart, axis=1, prepend=-1) > 0, axis=1) - 1
        distances = np.full((len(x), apart.shape[1] + 1), np.inf)
        distances[rows, shell], slots = apart, (rows * distances.shape[1] + shell).ravel()
        masses = [np.bincount(slots, own[order].ravel(), distances.size) for own in self._masses]
        return distances, np.reshape(masses, (-1, *distances.shape))

    def _reached(self, x: Array, radius: Array) -> tuple[Array, Array, Array]:
        """The ball's true radius, the atoms' masses in it, and their growth."""
        distinct, query = np.unique(x[:, 0], return_inverse=True)
        distances, masses = self._shells(distinct)
        low, high = np.zeros(len(x), int), np.full(len(x), distances.shape[1] - 1)
        while (low < high).any():  # for the first shell that is not yet full
            middle = (low + high) // 2
            filled_at = distances[query, middle] + self._stretch * (middle + 1)
            full = filled_at <= np.minimum(radius, 1e300)
            low, high = np.where(full, middle + 1, low), np.where(full, high, middle)
        left, edge, own = radius - self._stretch * low, distances[query, low], masses[:, query, low]
        filled = np.clip((np.minimum(left, 1e300) - edge) / self._stretch, 0, 1)
        inside = (masses.cumsum(axis=-1) - masses)[:, query, low] + filled * own
        return np.minimum(left, edge), inside, own * (filled > 0) / self._stretch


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
        tiny = (square < 1) & (square * shift < 1e3)  # where SciPy's may underflow to 0
        if tiny.any():
            series = special.hyp0f1(self._dim / 2, square[tiny] * shift[tiny] / 4)
            central = stats.chi2.pdf(square[tiny], self._dim)
            density[tiny] = central * np.exp(-shift[tiny] / 2) * series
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
    mixture, observed = problem.mixture, problem.observed
    if k == n:
        priors = observed(mixture.priors)
        return problem.expect(lambda eta: rates(np.broadcast_to(priors, eta.shape), eta))
    on_the_line = IntervalsWithAtoms if mixture.has_atoms else Intervals
    balls = on_the_line(mixture) if mixture.dim == 1 else Spheres(mixture)
    law = k + 1, float(n - k)
    levels = stats.beta.ppf([balls.tolerance / 100, 0.01, 0.7, 1 - balls.tolerance / 100], *law)

    def given_query(x: Array, eta: Array) -> Array:
        def over_radius(i: Array, log_radius: Array) -> Array:
            radius = np.exp(log_radius)
            joint = mixture.by_class(mixture.weights[:, None] * balls.masses(x[i], radius))
            mass = np.clip(joint.sum(axis=0), 1e-300, 1)
            density = stats.beta.pdf(mass, *law) * radius
            density *= mixture.weights @ balls.growth(x[i], radius)
            return (
                np.c_[np.ones(len(i)), rates(observed((joint / mass).T), eta[i])] * density[:, None]
            )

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
