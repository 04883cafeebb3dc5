"""A classification problem: a named joint distribution of points and classes."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from theory import integration
from theory.basics import Array, InputError, Integral
from theory.distributions import Component, Gaussian, Mixture, Product, axis, independent
from theory.integration.sampling import FULL, Effort, by_plain_draws
from theory.nearest import bayes_error

MOST_DIMENSIONS = 1000
MOST_COMPONENTS = 1000


@dataclass(frozen=True)
class Sampled:
    """A distribution known only through a user's sampler and posterior."""

    sampler: Callable[[int, np.random.Generator], tuple[ArrayLike, ArrayLike]]
    posterior_at: Callable[[Array], ArrayLike]

    def sample(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        x, y = self.sampler(n, rng)
        return np.asarray(x, float).reshape(n, -1), np.asarray(y, np.int16)

    def posterior(self, x: Array) -> Array:
        return np.asarray(self.posterior_at(x), float)

    @cached_property
    def _probe(self) -> tuple[Array, Array, Array]:
        x, y = self.sample(1024, np.random.default_rng(0))
        eta = self.posterior(x)
        if eta.ndim != 2 or len(eta) != len(x) or not np.allclose(eta.sum(axis=1), 1):
            raise InputError("the posterior must give each point a row of chances that sum to 1")
        if y.shape != (len(x),) or not 0 <= y.min() <= y.max() < eta.shape[1]:
            raise InputError(f"the sampler must label each point from 0 to {eta.shape[1] - 1}")
        return x, y, eta

    @property
    def dim(self) -> int:
        return self._probe[0].shape[1]

    @property
    def classes(self) -> int:
        return self._probe[2].shape[1]

    def __repr__(self) -> str:
        return f"Sampled({hashlib.sha256(b''.join(a.tobytes() for a in self._probe)).hexdigest()})"


class Problem:
    """Classes numbered from 0, with their priors and densities."""

    def __init__(self, name: str, law: Mixture | Sampled, effort: Effort = FULL) -> None:
        self.name, self.law, self.effort = name, law, effort
        self.dim, self.classes = law.dim, law.classes
        # Seeds and results files know a problem by its content. The letter keeps it text.
        self.digest = "p" + hashlib.sha256(repr(law).encode()).hexdigest()[:15]

    def __repr__(self) -> str:
        return f"<Problem {self.name}: {self.classes} classes, d = {self.dim}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Problem) and self._key == other._key

    @property
    def _key(self) -> tuple[object, ...]:
        return self.name, self.digest, self.effort

    def __hash__(self) -> int:
        return hash(self.digest)

    @classmethod
    def from_distributions(
        cls, classes: Sequence[Any], priors: Sequence[float] | None = None, name: str = "custom"
    ) -> "Problem":
        """A problem with one entry of `classes` for each class, and equal priors by default.

        An entry is a frozen scipy.stats distribution, or a list of (weight, distribution).
        """
        if len(classes) < 2:
            raise InputError("a problem needs at least two classes")
        if priors is None:
            priors = [1 / len(classes)] * len(classes)
        if len(priors) != len(classes):
            raise InputError(f"there are {len(classes)} classes but {len(priors)} priors")
        parts = []
        for label, (prior, entry) in enumerate(
            zip(_shares(priors, "priors"), classes, strict=True)
        ):
            weights, laws = zip(*(entry if isinstance(entry, list) else [(1, entry)]), strict=True)
            shares = _shares(weights, f"weights of class {label + 1}")
            parts += [(_part(f), prior * w, label) for f, w in zip(laws, shares, strict=True)]
        if len(dims := sorted({part.dim for part, _, _ in parts})) > 1:
            raise InputError(f"the classes have mixed dimensions: {' and '.join(map(str, dims))}")
        check_size(dims[0], len(parts))
        components, weights, labels = zip(*(part for part in parts if part[1] > 0), strict=True)
        mixture = Mixture(components, np.array(weights), np.array(labels, np.int16), len(classes))
        return cls(name, mixture)

    @classmethod
    def from_sampler(
        cls,
        sample: Callable[[int, np.random.Generator], tuple[ArrayLike, ArrayLike]],
        posterior: Callable[[Array], ArrayLike],
        name: str = "custom",
    ) -> "Problem":
        """A problem from `sample(n, rng) -> (x, y)` and `posterior(x)`, a row for each point."""
        return cls(name, Sampled(sample, posterior))

    @property
    def mixture(self) -> Mixture:
        if not isinstance(self.law, Mixture):
            raise InputError(f"this needs densities, and {self.name} has only a sampler")
        return self.law

    def sample(self, n: int, rng: np.random.Generator | int | None = None) -> tuple[Array, Array]:
        """n independent points, as rows, and their classes."""
        return self.law.sample(n, np.random.default_rng(rng))

    def queries(self, n: int, rng: np.random.Generator) -> Array:
        """n points at which to score a rule."""
        return self.sample(n, rng)[0]

    def log_densities(self, x: ArrayLike) -> Array:
        """log p(x | class), one column a class."""
        return self.mixture.log_densities(self._points(x))

    def posterior(self, x: ArrayLike) -> Array:
        """Pr[class | x], one column a class."""
        return self.law.posterior(self._points(x))

    def expect(self, f: Callable[..., Array], *args: Any, **kwargs: Any) -> Integral:
        """E[f(posterior, ...)], for a vectorised f that gives a value, or a row, per posterior."""
        if isinstance(self.law, Mixture):
            return integration.expect(self.law, lambda eta: f(eta, *args, **kwargs), self.effort)
        return by_plain_draws(
            self._posteriors, self.classes, lambda eta: f(eta, *args, **kwargs), self.effort
        )

    def _posteriors(self, n: int, rng: np.random.Generator) -> Array:
        return self.posterior(self.sample(n, rng)[0])

    def with_effort(self, effort: Effort) -> "Problem":
        """The same problem, with its integrals off the line sampled only this far."""
        return Problem(self.name, self.law, effort)

    @cached_property
    def bayes(self) -> Integral:
        """The Bayes error P*."""
        return self.expect(bayes_error)

    def _points(self, x: ArrayLike) -> Array:
        points = np.asarray(x, float)
        if points.ndim == 2 and points.shape[1] != self.dim:
            raise InputError(f"the points have {points.shape[1]} columns, but d = {self.dim}")
        return points.reshape(-1, self.dim)


def check_size(dim: int, components: int) -> None:
    if not 1 <= dim <= MOST_DIMENSIONS:
        raise InputError(f"the dimension must be from 1 to {MOST_DIMENSIONS}, not {dim}")
    if components > MOST_COMPONENTS:
        raise InputError(f"a problem has at most {MOST_COMPONENTS} components, not {components}")


def product(family: str, /, *positional: ArrayLike, **named: ArrayLike) -> Component:
    """A SciPy family whose list-valued parameters make independent coordinates."""
    values = [np.atleast_1d(np.asarray(value, float)) for value in (*positional, *named.values())]
    if any(value.ndim != 1 for value in values):
        raise InputError(f"a parameter of {family} must be a number or a list of numbers")
    lengths = {len(v) for v in (*positional, *named.values()) if np.ndim(v)} or {1}  # type: ignore[arg-type]
    if len(lengths) > 1:
        raise InputError(f"the parameters of {family} have mixed dimensions: {sorted(lengths)}")
    check_size(dim := lengths.pop(), 1)
    rows = np.reshape([np.broadcast_to(value, dim) for value in values], (-1, dim)).T.tolist()
    split = len(positional)
    return independent(
        axis(family, *row[:split], **dict(zip(named, row[split:], strict=True))) for row in rows
    )


def _part(law: Any) -> Component:
    if isinstance(law, Gaussian | Product):
        return law
    if isinstance(law, type(stats.multivariate_normal())):
        return Gaussian(law.mean, law.cov)
    if isinstance(getattr(law, "dist", None), stats.rv_continuous):
        return product(law.dist.name, *law.args, **law.kwds)
    raise InputError(f"{law!r} is not a frozen continuous distribution of scipy.stats")


def _shares(values: Sequence[float], what: str) -> Array:
    shares = np.array(values, float)
    if not (shares >= 0).all():
        raise InputError(f"the {what} must not be negative: {shares.tolist()}")
    if not abs(shares.sum() - 1) < 1e-5:
        raise InputError(f"the {what} sum to {shares.sum():g}, not 1")
    return shares / shares.sum()
