"""Points that each have a fresh sample of N around them, seen one neighbour at a time."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from montecarlo.engines.local.balls import shares_about
from montecarlo.engines.local.inversion import Inversion
from theory import Array, Problem
from theory.distributions import Mixture, Normal, Trapezoid
lazy from montecarlo.engines.local.thinning import Thinning  # loads numba


@lru_cache(maxsize=64)
def has_exact_envelopes(mixture: Mixture) -> bool:
    """Whether every coordinate is one that thinning can draw without a looser bound."""
    return all(isinstance(axis, Normal | Trapezoid) for axes in mixture.columns for axis in axes)


class Neighbours(Protocol):
    def take(self, rows: Array) -> Array:
        """The offset to the next nearest point, for each of these queries."""


class Surroundings:
    def __init__(
        self,
        mixture: Mixture,
        n: Any,
        x: Array,
        rng: np.random.Generator,
        observed: Callable[[Array], Array] = np.asarray,
    ) -> None:
        """`observed` gives the chances of a training label from those of the true class."""
        self.mixture, self.n, self.x, self.rng, self.observed = mixture, n, x, rng, observed
        self.log_density, self.posterior = mixture.density_and_posterior(x)

    def about(self, x: Array) -> Surroundings:
        """Other points, with fresh samples of their own."""
        return Surroundings(self.mixture, self.n, x, self.rng, self.observed)

    def neighbours(self, rows: Array, expected: int) -> Neighbours:
        """A fresh sample about each of these rows, of which about `expected` will be taken."""
        if self.mixture.dim == 1 and not has_exact_envelopes(self.mixture):
            return Inversion(self.mixture, self.n, self.x[rows, 0], self.rng)
        return Thinning(
            self.mixture, self.n, self.x[rows], self.log_density[rows], expected, self.rng
        )

    def shares(self, sizes: list[int]) -> Array:
        """For runs of so many votes, the chances of each, given the shell that holds them."""
        return self.observed(shares_about(self.mixture, self.n, sizes, self.x, self.rng))

    def label_chances(self, x: Array, offsets: Array) -> Array:
        """The distribution of a neighbour's label, given only that it is at x ± offset.

        A point and its mirror image are equally near, so a vote cannot tell them apart. Averaging
        over the two is exact, and removes the noise that is of first order in the distance.
        """
        kept, smaller = self.mixture.informative  # only these coordinates need be mirrored
        x, offsets = x.T[kept], offsets.T[kept]
        both = np.concatenate([x + offsets, x - offsets], axis=1).T
        if smaller.has_atoms:
            both = _at_atoms(
                smaller.atoms[0][:, 0], both[:, 0], np.tile(x[0], 2), np.tile(offsets[0], 2)
            )
        log_density, eta = smaller.density_and_posterior(both)
        (here, there), (eta_here, eta_there) = np.split(log_density, 2), np.split(eta.T, 2, axis=1)
        return self.observed(
            (eta_there + (eta_here - eta_there) * (1 + np.tanh((here - there) / 2)) / 2).T
        )


def _at_atoms(atoms: Array, points: Array, x: Array, offsets: Array) -> Array:
    """On the line, x ± offset may round past an atom that is just that far from x, or on to one
    that is not."""
    nearest = atoms[np.searchsorted((atoms[1:] + atoms[:-1]) / 2, points)]
    reached = (abs(nearest - x) == abs(offsets)) & (abs(nearest - points) <= abs(offsets))
    beside = np.where(points == nearest, np.nextafter(points, np.inf), points)
    return np.where(reached, nearest, beside)[:, None]


class Settled(Surroundings):
    """The limit: every neighbour has the query's own posterior, which here stands for the point."""

    def __init__(self, problem: Problem, posterior: Array, rng: np.random.Generator) -> None:
        self._problem, self.n, self.rng, self.observed = problem, np.inf, rng, problem.observed
        self.x = self.posterior = posterior

    def about(self, x: Array) -> Settled:
        return Settled(self._problem, x, self.rng)

    def neighbours(self, rows: Array, expected: int) -> Neighbours:
        return self

    def take(self, rows: Array) -> Array:
        return np.zeros((len(rows), self._problem.classes))

    def label_chances(self, x: Array, offsets: Array) -> Array:
        return self.observed(x)

    def shares(self, sizes: list[int]) -> Array:
        return np.array([self.observed(self.posterior)] * len(sizes))
