"""The joint distribution of a point and its class."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import groupby
from typing import Any

import numpy as np
from scipy import stats

from theory.basics import Array
from theory.distributions.atoms import LOG_SPIKE, Atoms
from theory.distributions.axes import Axis
from theory.distributions.components import (
    Component,
    Gaussian,
    LinearOdds,
    LogDensities,
    independent,
)
from theory.distributions.radial import Radial

Exponential = Callable[[Array], Array]  # which may overwrite its argument

LOG_ZERO = -1e300  # finite, so that where every density vanishes the difference is not NaN
MOVED = 2**16  # coordinates at a time: few calls, and yet within the cache


@dataclass(frozen=True, eq=False)
class Mixture:
    """Components, each with its overall weight and the class that it belongs to."""

    components: tuple[Component, ...]
    weights: Array
    labels: Array
    classes: int

    @property
    def content(self) -> tuple[Any, ...]:
        return [part.content for part in self.components], self.weights, self.labels, self.classes

    @property
    def dim(self) -> int:
        return self.components[0].dim

    @cached_property
    def priors(self) -> Array:
        return np.bincount(self.labels, self.weights, self.classes)

    @cached_property
    def gaussian(self) -> bool:
        return all(isinstance(component, Gaussian) for component in self.components)

    @cached_property
    def has_poles(self) -> bool:
        return not self.gaussian and any(axis.poles for axes in self.columns for axis in axes)

    @cached_property
    def has_atoms(self) -> bool:
        return any(isinstance(component, Atoms) for component in self.components)

    @cached_property
    def atoms(self) -> tuple[Array, Array]:
        """The points that have mass, and the mass that each component puts on each."""
        own = {j: part for j, part in enumerate(self.components) if isinstance(part, Atoms)}
        listed = np.vstack([part.points for part in own.values()])
        points, places = np.unique(listed, axis=0, return_inverse=True)
        masses, start = np.zeros((len(self.components), len(points))), 0
        for j, part in own.items():
            rows = places.ravel()[start : (start := start + len(part.points))]
            masses[j, rows] = self.weights[j] * part.probabilities
        return points, masses

    @cached_property
    def continuous(self) -> tuple[float, Mixture | None]:
        """The mass that is on no atom, and its own distribution."""
        kept = [j for j, part in enumerate(self.components) if not isinstance(part, Atoms)]
        share, parts = self.weights[kept].sum(), tuple(self.components[j] for j in kept)
        rest = Mixture(parts, self.weights[kept] / share, self.labels[kept], self.classes)
        return float(share), rest if kept else None

    def with_noise(self, confusion: Array) -> Mixture:
        """The distribution once class i is labelled j with the chance confusion[i, j]."""
        weights = self.weights[:, None] * confusion[self.labels]
        rows, labels = np.nonzero(weights)
        parts = tuple(self.components[j] for j in rows)
        return Mixture(parts, weights[rows, labels], labels.astype(np.int16), self.classes)

    @cached_property
    def supports(self) -> Array:
        """Each component's least and greatest value, by coordinate."""
        return np.array([[a.ppf(np.array([0.0, 1.0])) for a in c.axes] for c in self.components])

    @cached_property
    def disjoint(self) -> bool:
        """Whether the classes at most touch, so that every posterior is 0 or 1."""
        if self.gaussian:
            return False
        for (low, high), label in zip(self.supports.transpose(0, 2, 1), self.labels, strict=True):
            others = self.supports[self.labels != label]
            start, stop = np.maximum(others[..., 0], low), np.minimum(others[..., 1], high)
            if ((start < stop) & ~np.isclose(start, stop, 1e-15, 0)).all(axis=1).any():
                return False
        return True

    @cached_property
    def _one_each(self) -> bool:
        return np.array_equal(self.labels, range(self.classes))

    def with_components(self, components: Sequence[Component]) -> Mixture:
        return replace(self, components=tuple(components))

    def sample(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """n independent points and their classes."""
        return self.sample_from(choose(self.weights, n, rng), rng)

    def sample_given(self, labels: Array, rng: np.random.Generator) -> Array:
        """One point from each of these classes."""
        which = np.empty(len(labels), int)
        for label in np.unique(self.labels):
            rows, own = np.flatnonzero(labels == label), np.flatnonzero(self.labels == label)
            which[rows] = own[choose(self.weights[own] / self.priors[label], len(rows), rng)]
        return self.sample_from(which, rng)[0]

    def sample_from(self, which: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """A point from each of these components: standard draws, then stretched and moved."""
        which, columns = which.astype(np.intp), np.empty((self.dim, len(which)))
        members = cache(lambda j: np.flatnonzero(which == j))
        for forms, run in self._runs:
            if len(forms) == 1:
                forms[0].fill(columns[run].ravel(), rng)
                continue
            for j, form in enumerate(forms):
                form.fill((values := np.empty((len(columns[run]), len(members(j))))).ravel(), rng)
                columns[run, members(j)] = values
        for j, component in enumerate(self.components):
            if isinstance(component, Gaussian) and not component.independent:
                correlating = component.root / np.sqrt(np.diag(component.cov))[:, None]
                columns[:, members(j)] = correlating @ columns.take(members(j), axis=1)
        step = 1 + MOVED // (len(which) + 1)
        for apply, first, table in self._moves:
            for i in range(0, len(table), step):
                values, some = table[i : i + step], columns[first + i : first + len(table)][:step]
                apply(some, values if table.shape[1] == 1 else values.take(which, axis=1), out=some)
        for j, component in enumerate(self.components):
            if isinstance(component, Radial | Atoms):
                columns[:, members(j)] = component.sample(len(members(j)), rng).T
        return columns.T, self.labels.take(which)

    @cached_property
    def columns(self) -> list[tuple[Axis, ...]]:
        """For each coordinate, its distribution in each component."""
        return list(zip(*(component.axes for component in self.components), strict=True))

    @cached_property
    def _drawn_columns(self) -> list[tuple[Axis, ...]]:
        """The same, with a stand-in for each component that draws its own points."""
        parts = [c for c in self.components if not isinstance(c, Radial | Atoms)]
        stand_in = parts[0] if parts else Gaussian(np.zeros(self.dim))
        drawn = [stand_in if isinstance(c, Radial | Atoms) else c for c in self.components]
        return self.with_components(drawn).columns

    @cached_property
    def _runs(self) -> list[tuple[tuple[Axis, ...], slice]]:
        """Runs of coordinates with the same standard forms, which are drawn together."""
        forms = [_unless_shared([axis.standard for axis in axes]) for axes in self._drawn_columns]
        runs = [(form, list(run)) for form, run in groupby(range(self.dim), forms.__getitem__)]
        return [(form, slice(run[0], run[-1] + 1)) for form, run in runs]

    @cached_property
    def _moves(self) -> list[tuple[np.ufunc, int, Array]]:
        """Scales and then locations, leaving out those that do nothing. A run of coordinates has
        its first, and a table with a column for each component, or one for all."""
        moves: list[tuple[np.ufunc, int, Array]] = []
        for apply, name in ((np.multiply, "scale"), (np.add, "loc")):
            rows = [
                _unless_shared([getattr(a, name) for a in axes]) for axes in self._drawn_columns
            ]
            widths = [0 if row == (apply.identity,) else len(row) for row in rows]
            for width, run in groupby(range(self.dim), widths.__getitem__):
                if width:
                    coordinates = list(run)
                    moves.append((apply, coordinates[0], np.array([rows[i] for i in coordinates])))
        return moves

    @cached_property
    def informative(self) -> tuple[list[int] | slice, Mixture]:
        """The coordinates that the posterior depends on, and the mixture on those alone."""
        kept = [i for i, axes in enumerate(self.columns) if len(set(axes)) > 1] or [0]
        if len(kept) == self.dim or not all(c.independent for c in self.components):
            return slice(None), self
        smaller = [independent(c.axes[i] for i in kept) for c in self.components]
        return kept, self.with_components(smaller)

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
        if self.has_atoms:  # at one of which it is the log probability
            logs -= LOG_SPIKE * (logs.max(axis=0) > LOG_SPIKE / 2)
        return logs.T

    def density_and_posterior(self, x: Array) -> tuple[Array, Array]:
        """The log density of the mixture at each point, and the posterior there."""
        return self.combine(self._log_terms(x))

    @cached_property
    def _log_terms(self) -> Callable[[Array], Array]:
        return LogDensities(self.components)

    def combine(self, terms: Array, exp: Exponential = np.exp) -> tuple[Array, Array]:
        """The same, from each component's log density, which is overwritten."""
        top, total, eta = self._normalised(self._weighted(terms), exp)
        return top + np.log(total), eta

    def _weighted(self, terms: Array) -> Array:
        terms += np.log(self.weights)[:, None]
        return np.maximum(terms, LOG_ZERO, out=terms)

    def posterior(self, x: Array, exp: Exponential = np.exp) -> Array:
        return self._normalised(self._log_odds(x), exp)[2]

    def likeliest(self, x: Array) -> Array:
        """A row for each component, which marks the points that most likely came from it."""
        odds = self._log_odds(x)
        return odds == odds.max(axis=0)

    def _log_odds(self, x: Array) -> Array:
        """A row for each component: its log chance at each point, up to the point's constant."""
        kept, smaller = self.informative
        if smaller is not self:
            return smaller._log_odds(x.T[kept].T)
        if self._linear_odds is None:
            return self._weighted(self._log_terms(x))
        return self._linear_odds(x)

    @cached_property
    def _linear_odds(self) -> LinearOdds | None:
        odds = LinearOdds.of(self.components)
        return odds and odds._replace(levels=odds.levels + np.log(self.weights)[:, None])

    def _normalised(self, terms: Array, exp: Exponential) -> tuple[Array, Array, Array]:
        """From log terms, overwriting them: the greatest, the sum over it, and the posterior."""
        top = terms.max(axis=0)
        joint = self.by_class(exp(np.subtract(terms, top, out=terms)))
        total = joint.sum(axis=0)
        return top, total, np.divide(joint, total, out=joint).T

    def by_class(self, terms: Array) -> Array:
        """Add up rows, one for each component, into one for each class."""
        if self._one_each:
            return terms
        sums = np.zeros((self.classes, *terms.shape[1:]))
        for label, term in zip(self.labels, terms, strict=True):
            sums[label] += term
        return sums


def _unless_shared(values: list[Any]) -> tuple[Any, ...]:
    """One value for each component, or just one if they all have it."""
    return tuple(values[:1] if len(set(values)) == 1 else values)


def choose(shares: Array, n: int, rng: np.random.Generator) -> Array:
    """`rng.choice(len(shares), n, p=shares)`, without its unpredictable branches."""
    u, edges = rng.random(n), np.cumsum(shares)[:-1]
    if len(shares) > 100:
        return np.searchsorted(edges, u, "right")
    chosen = np.zeros(n, np.int8)
    for edge in edges:
        chosen += (u >= edge).view(np.int8)
    return chosen
