"""The joint distribution of a point and its class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import stats

from theory.basics import Array
from theory.distributions.components import Component, Gaussian

LOG_ZERO = -1e300  # finite, so that where every density vanishes the difference is not NaN


@dataclass(frozen=True, eq=False)
class Mixture:
    """Components, each with its overall weight and the class that it belongs to."""

    components: tuple[Component, ...]
    weights: Array
    labels: Array
    classes: int

    def __repr__(self) -> str:
        parts = self.components, self.weights.tolist(), self.labels.tolist(), self.classes
        return f"Mixture{parts}"

    @property
    def dim(self) -> int:
        return self.components[0].dim

    @cached_property
    def priors(self) -> Array:
        return np.bincount(self.labels, self.weights, self.classes)

    @cached_property
    def gaussian(self) -> bool:
        return all(isinstance(component, Gaussian) for component in self.components)

    def with_components(self, components: Sequence[Component]) -> "Mixture":
        return replace(self, components=tuple(components))

    def sample(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """n independent points and their classes."""
        return self._draw(_choose(self.weights, n, rng), rng)

    def sample_given(self, labels: Array, rng: np.random.Generator) -> Array:
        """One point from each of these classes."""
        which = np.empty(len(labels), int)
        for label in np.unique(self.labels):
            rows, own = np.flatnonzero(labels == label), np.flatnonzero(self.labels == label)
            which[rows] = own[_choose(self.weights[own] / self.priors[label], len(rows), rng)]
        return self._draw(which, rng)[0]

    def _draw(self, which: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        columns = np.empty((self.dim, len(which)))
        for j, component in enumerate(self.components):
            rows = np.flatnonzero(which == j)
            for column, values in zip(columns, component.sample(len(rows), rng).T, strict=True):
                column[rows] = values
        return columns.T, self.labels.take(which)

    def scramble(self, rng: np.random.Generator) -> stats.qmc.Sobol:
        """A randomised Sobol' sequence, whose points `from_uniform` spreads over a component."""
        return stats.qmc.Sobol(self.dim, bits=52, rng=rng)

    def log_densities(self, x: Array) -> Array:
        """log p(x | class), one column a class."""
        logs = np.full((self.classes, len(x)), -np.inf)
        parts = zip(self.components, self.weights, self.labels, strict=True)
        for component, weight, label in parts:
            term = np.log(weight / self.priors[label]) + component.log_density(x)
            logs[label] = np.logaddexp(logs[label], term)
        return logs.T

    def density_and_posterior(self, x: Array) -> tuple[Array, Array]:
        """The log density of the mixture at each point, and the posterior there."""
        terms = np.array([component.log_density(x) for component in self.components])
        terms += np.log(self.weights)[:, None]
        top = np.maximum(terms, LOG_ZERO, out=terms).max(axis=0)
        joint = self.by_class(np.exp(np.subtract(terms, top, out=terms), out=terms))
        total = joint.sum(axis=0)
        return top + np.log(total), np.divide(joint, total, out=joint).T

    def posterior(self, x: Array) -> Array:
        return self.density_and_posterior(x)[1]

    def by_class(self, terms: Array) -> Array:
        """Add up rows, one for each component, into one for each class."""
        sums = np.zeros((self.classes, *terms.shape[1:]))
        for label, term in zip(self.labels, terms, strict=True):
            sums[label] += term
        return sums


def _choose(shares: Array, n: int, rng: np.random.Generator) -> Array:
    """`rng.choice(len(shares), n, p=shares)`, without its unpredictable branches."""
    u, chosen = rng.random(n), np.zeros(n, np.int16)
    for edge in np.cumsum(shares)[:-1]:
        chosen += u >= edge
    return chosen
