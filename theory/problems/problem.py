"""A classification problem: a named joint distribution of points and classes."""

from collections.abc import Callable, Sequence
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from theory import integration
from theory.basics import Array, InputError, Integral, digest
from theory.distributions import Component, Mixture
from theory.distributions.atoms import shares_of
from theory.distributions.components import check_size
from theory.distributions.given import parts_of
from theory.integration.sampling import FULL, Effort, by_plain_draws
from theory.losses import Loss, bayes_risk, checked_loss
from theory.nearest import bayes_error
from theory.problems.sampled import Sampled, Sampler


class Problem:
    """Classes numbered from 0, with their priors and densities.

    With the chance `label_noise`, a training label becomes one of the others, evenly. `loss` has a
    row for each true class, and a column for each decision.
    """

    def __init__(
        self,
        name: str,
        law: Mixture | Sampled,
        effort: Effort = FULL,
        label_noise: float = 0.0,
        loss: ArrayLike | None = None,
    ) -> None:
        self.name, self.law, self.effort = name, law, effort
        self.dim: int = law.dim
        self.classes: int = law.classes
        if not (isinstance(label_noise, Real) and 0 <= label_noise < 1):
            raise InputError(f"label_noise must be a chance from 0 to below 1, not {label_noise}")
        self.label_noise: float = float(label_noise)
        self.loss: Loss | None = None if loss is None else checked_loss(loss, self.classes)
        # Seeds and results files know a problem by its content. The letter keeps it text.
        more = [self.label_noise, self.loss] if self.label_noise or self.loss else []
        self.digest: str = "p" + digest(law.content, *more).hex()[:15]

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
        cls,
        classes: Sequence[Any],
        priors: Sequence[float] | None = None,
        name: str = "custom",
        *,
        label_noise: float = 0.0,
        loss: ArrayLike | None = None,
    ) -> Problem:
        """A problem with one entry of `classes` for each class, and equal priors by default.

        An entry is a distribution, of scipy.stats or of ours, or a list of (weight, distribution).
        """
        if len(classes) < 2:
            raise InputError("a problem needs at least two classes")
        if priors is None:
            priors = [1 / len(classes)] * len(classes)
        if len(priors) != len(classes):
            raise InputError(f"there are {len(classes)} classes but {len(priors)} priors")
        parts = [
            (part, prior * weight, label)
            for label, prior in enumerate(shares_of(priors, "priors"))
            for weight, part in _parts(classes[label], label)
        ]
        if len(dims := sorted({part.dim for part, _, _ in parts})) > 1:
            raise InputError(f"the classes have mixed dimensions: {' and '.join(map(str, dims))}")
        check_size(dims[0], len(parts))
        components, weights, labels = zip(*(part for part in parts if part[1] > 0), strict=True)
        mixture = Mixture(components, np.array(weights), np.array(labels, np.int16), len(classes))
        return cls(name, mixture, FULL, label_noise, loss)

    @classmethod
    def from_sampler(
        cls,
        sample: Sampler,
        posterior: Callable[[Array], ArrayLike],
        name: str = "custom",
        *,
        label_noise: float = 0.0,
        loss: ArrayLike | None = None,
    ) -> Problem:
        """A problem from `sample(n, rng) -> (x, y)` and `posterior(x)`, a row for each point."""
        return cls(name, Sampled(sample, posterior), FULL, label_noise, loss)

    @property
    def mixture(self) -> Mixture:
        if not isinstance(self.law, Mixture):
            raise InputError(f"this needs densities, and {self.name} has only a sampler")
        return self.law

    def sample(self, n: int, rng: np.random.Generator | int | None = None) -> tuple[Array, Array]:
        """n independent points, as rows, and their true classes."""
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

    def but(self, **changes: Any) -> Problem:
        """The same, with another `name`, `label_noise` or `loss`."""
        kept = ("name", "law", "effort", "label_noise", "loss")
        return Problem(**{key: getattr(self, key) for key in kept} | changes)

    def with_effort(self, effort: Effort) -> Problem:
        """The same problem, with its integrals off the line sampled only this far."""
        return self.but(effort=effort)

    @property
    def has_atoms(self) -> bool:
        return isinstance(self.law, Mixture) and self.law.has_atoms

    def observed(self, eta: Array) -> Array:
        """The chances of a training label, where those of the true class are eta."""
        if not self.label_noise:
            return eta
        return (1 - self.label_noise) * eta + self.label_noise / (self.classes - 1) * (1 - eta)

    def mislabel(self, y: Array, rng: np.random.Generator) -> Array:
        """The training labels of points of these classes."""
        if not self.label_noise:
            return y
        moves = rng.integers(1, self.classes, len(y)) * (rng.random(len(y)) < self.label_noise)
        return ((y + moves) % self.classes).astype(y.dtype)

    @cached_property
    def as_labelled(self) -> Problem:
        """The problem whose true classes are this one's training labels."""
        if not self.label_noise:
            return self
        return self.but(
            law=self.mixture.with_noise(self.observed(np.eye(self.classes))), label_noise=0
        )

    @cached_property
    def bayes_risk(self) -> Integral:
        """R*, the least expected loss."""
        return self.expect(bayes_risk, self.loss) if self.loss else self.bayes

    @cached_property
    def bayes(self) -> Integral:
        """The Bayes error P*."""
        return self.expect(bayes_error)

    def _points(self, x: ArrayLike) -> Array:
        points = np.asarray(x, float)
        if points.ndim == 2 and points.shape[1] != self.dim:
            raise InputError(f"the points have {points.shape[1]} columns, but d = {self.dim}")
        return points.reshape(-1, self.dim)


def _parts(entry: Any, label: int) -> list[tuple[float, Component]]:
    """A class's components, with their weights in it."""
    pairs = entry if isinstance(entry, list) else [(1, entry)]
    if not (pairs and all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs)):
        raise InputError(f"class {label + 1} must be a distribution, or a list of (weight, one)")
    weights, laws = zip(*pairs, strict=True)
    shares = shares_of(weights, f"weights of class {label + 1}")
    return [(s * w, part) for s, law in zip(shares, laws, strict=True) for w, part in parts_of(law)]
