"""Components that put all their mass on listed points."""

from collections.abc import Callable
from functools import cached_property
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from theory.basics import Array, InputError, digest
from theory.distributions.axes import Axis

# An atom's log density is its log probability plus this, beside which any true density vanishes.
LOG_SPIKE = 2048.0
MOST_ATOMS = 2**20
UNSEEN = 1e-17  # the mass that a family's listed values may leave out


class Atoms:
    """Numbers, or points, with their probabilities; by default equal ones."""

    independent = False

    def __init__(self, values: ArrayLike, probabilities: ArrayLike | None = None) -> None:
        points = np.atleast_1d(np.asarray(values, float)) + 0.0  # which makes −0 into 0
        if points.ndim > 2 or not (points.size and np.isfinite(points).all()):
            raise InputError("values must be a list of finite numbers, or of points")
        check_count(n := len(points))
        chances = np.full(n, 1 / n) if probabilities is None else np.ravel(probabilities)
        if len(chances) != n:
            raise InputError(f"there are {n} values but {len(chances)} probabilities")
        chances = shares_of(chances, "probabilities")
        self.points, which = np.unique(
            points.reshape(n, -1)[chances > 0], axis=0, return_inverse=True
        )
        self.probabilities = np.bincount(which.ravel(), chances[chances > 0])
        self.dim, self.mean = self.points.shape[1], self.probabilities @ self.points

    @property
    def cov(self) -> Array:
        offsets = self.points - self.mean
        return offsets.T * self.probabilities @ offsets

    @cached_property
    def content(self) -> tuple[Any, ...]:
        """Without the chances' last digits, in which processors differ."""
        mantissas, exponents = np.frexp(self.probabilities)
        chances = np.ldexp(mantissas.round(10), exponents)
        return "atoms", digest(self.points.tobytes(), chances.tobytes())

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(Discrete.of(column, self.probabilities) for column in self.points.T)

    @cached_property
    def _levels(self) -> Array:
        return np.cumsum(self.probabilities)[:-1]

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return self.from_uniform(rng.random((n, 1)))

    def from_uniform(self, u: Array) -> Array:
        return self.points.take(np.searchsorted(self._levels, u[:, 0], "right"), axis=0)

    def log_density(self, x: Array) -> Array:
        keys, logs = self._lookup
        places = np.searchsorted(keys[:-1], asked := _keys(x))
        return np.where(keys[places] == asked, logs[places], -np.inf)

    @cached_property
    def _lookup(self) -> tuple[Array, Array]:
        order = np.argsort(keys := _keys(self.points))
        return keys[order], np.log(self.probabilities[order]) + LOG_SPIKE


def _keys(x: Array) -> Array:
    """A 64-bit hash of each point."""
    keys = np.zeros(len(x), np.uint64)
    for column in x.T:
        keys = (keys ^ (column + 0.0).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
        keys *= np.uint64(0xBF58476D1CE4E5B9)
        keys ^= keys >> np.uint64(32)
    return keys


class Discrete(Axis):
    """One coordinate of some atoms. Its `family` is a table of its values and their masses."""

    poles: ClassVar[dict[float, float]] = {}

    @classmethod
    def of(cls, values: Array, chances: Array) -> Discrete:
        values, which = np.unique(values, return_inverse=True)
        chances = np.bincount(which, chances)
        below, above = np.r_[0, np.cumsum(chances)], np.r_[np.cumsum(chances[::-1])[::-1], 0]
        name = digest(values.tobytes(), chances.tobytes()).hex()
        table = SimpleNamespace(name=name, values=values, below=below, above=above)
        return cls(table, (), 0.0, float(np.ptp(values)) or 1.0)

    def cdf(self, x: Array) -> Array:
        return self.family.below[np.searchsorted(self.family.values, x, "right")]

    def sf(self, x: Array) -> Array:
        return self.family.above[np.searchsorted(self.family.values, x, "right")]

    def ppf(self, u: Array) -> Array:
        return self.family.values[np.searchsorted(self.family.below[1:-1], u)]

    def isf(self, u: Array) -> Array:
        return self.family.values[np.searchsorted(-self.family.above[1:-1], -np.asarray(u))]

    @cached_property
    def corners(self) -> Array:
        return self.family.values


def on_integers(pmf: Callable[[Array], Array], median: float, name: str) -> tuple[Array, Array]:
    """A discrete family's values and their probabilities, out to where its tails vanish."""
    reach = 32
    while reach <= MOST_ATOMS:
        with np.errstate(all="ignore"):
            chances = np.nan_to_num(pmf(values := median + np.arange(-reach, reach + 1)))
        if max(chances[0], chances[-1]) * reach < UNSEEN and abs(chances.sum() - 1) < 1e-8:
            return values[chances > UNSEEN**2], chances[chances > UNSEEN**2]
        reach *= 2
    raise InputError(f"{name} spreads over more than {MOST_ATOMS:,} values")


def product_of(coordinates: list[tuple[Array, Array]]) -> Atoms:
    """Of independent coordinates, each with its values and their probabilities."""
    points, chances = np.empty((1, 0)), np.ones(1)
    for values, own in coordinates:
        check_count(len(chances) * len(own) // 32)  # before their table is made
        rows, columns = np.nonzero(np.outer(chances, own) > UNSEEN / MOST_ATOMS)
        check_count(len(rows))
        points, chances = np.c_[points[rows], values[columns]], chances[rows] * own[columns]
    return Atoms(points, chances)


def check_count(atoms: int) -> None:
    if atoms > MOST_ATOMS:
        raise InputError(f"a component may have {MOST_ATOMS:,} atoms, and this has more")


def shares_of(values: ArrayLike, what: str) -> Array:
    shares = np.array(values, float)
    if not (shares >= 0).all():
        raise InputError(f"the {what} must not be negative: {shares[:20].tolist()}")
    if not abs(shares.sum() - 1) < 1e-5:
        raise InputError(f"the {what} sum to {shares.sum():g}, not 1")
    return shares / shares.sum()
