"""A component's halo: a twin whose draws reach its rarest places, where finite samples err."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from theory.basics import Array
from theory.distributions.atoms import LOG_SPIKE, Atoms
from theory.distributions.axes import Trapezoid
from theory.distributions.bridges import Steps
from theory.distributions.components import Component, Gaussian, Product
from theory.distributions.radial import Radial


@dataclass(frozen=True)
class Tails:
    """A Gaussian's Cauchy twin, whose draws reach out to every distance."""

    part: Gaussian

    def move(self, x: Array, rng: np.random.Generator) -> Array:
        return self.part.mean + (x - self.part.mean) / abs(rng.standard_normal((len(x), 1)))

    def log_density(self, x: Array, own: Array) -> Array:
        d, peak = self.part.dim, self.part.log_peak
        level = peak + special.gammaln((d + 1) / 2) + d / 2 * np.log(2) - np.log(np.pi) / 2
        return level - (d + 1) / 2 * np.log(1 + 2 * (peak - own))


@dataclass(frozen=True)
class Edges:
    """A product with one coordinate drawn evenly over the depths of its tails and corners."""

    part: Product
    informative: list[int]  # the coordinates that the posterior depends on

    @cached_property
    def _ladders(self) -> dict[int, Steps]:
        """In any far tail neighbours are sparse, but only informative edges alter labels."""
        cuts = {
            a: axis.cuts
            for a, axis in enumerate(self.part.axes)
            if a in self.informative or not isinstance(axis, Trapezoid)
        }
        return {a: Steps(own, np.ones(len(own) - 1)) for a, own in cuts.items()}

    @cached_property
    def _shares(self) -> Array:
        informative = np.isin(list(self._ladders), self.informative)
        return evened(informative / informative.sum())

    def move(self, x: Array, rng: np.random.Generator) -> Array:
        chosen, u = rng.choice(list(self._ladders), len(x), p=self._shares), rng.random(len(x))
        for a, ladder in self._ladders.items():
            x[chosen == a, a] = ladder.ppf(u[chosen == a])
        return x

    def log_density(self, x: Array, own: Array) -> Array:
        logs = np.array([axis.log_density(x[:, a]) for a, axis in enumerate(self.part.axes)])
        np.maximum(logs, -1e4, out=logs)  # as good as no mass, and it can be taken out of a sum
        total = logs.sum(axis=0)
        terms = np.array(
            [total - logs[a] + ladder.log_density(x[:, a]) for a, ladder in self._ladders.items()]
        )
        top = np.maximum(terms.max(axis=0), -1e4)
        return top + np.log(self._shares @ np.exp(terms - top))


@dataclass(frozen=True)
class Radii:
    """The distance from the centre is drawn evenly over the depths of its outer tail."""

    part: Radial

    @cached_property
    def _ladder(self) -> Steps:
        cuts, law = self.part.squared.cuts, self.part.squared
        cuts = cuts[(law.ppf(np.array(0.1)) <= cuts) & (cuts <= law.ppf(np.array(1.0)))]
        return Steps(cuts, np.ones(len(cuts) - 1))

    def move(self, x: Array, rng: np.random.Generator) -> Array:
        return self.part.placed(
            rng.standard_normal(x.T.shape), self._ladder.ppf(rng.random(len(x)))
        )

    def log_density(self, x: Array, own: Array) -> Array:
        squares = self.part.frame.squared_distances(x)
        ladder = self._ladder.log_density(squares)
        return np.where(
            ladder > -np.inf, own + ladder - self.part.squared.log_density(squares), ladder
        )


@dataclass(frozen=True)
class Evenly:
    """Every atom alike."""

    part: Atoms

    def move(self, x: Array, rng: np.random.Generator) -> Array:
        return self.part.points[rng.integers(len(self.part.points), size=len(x))]

    def log_density(self, x: Array, own: Array) -> Array:
        return np.where(own > -np.inf, LOG_SPIKE - np.log(len(self.part.points)), own)


Halo = Tails | Edges | Radii | Evenly


def halo_of(part: Component, informative: list[int]) -> Halo:
    if isinstance(part, Gaussian):
        return Tails(part)
    if isinstance(part, Product):
        return Edges(part, informative)
    return Radii(part) if isinstance(part, Radial) else Evenly(part)


def evened(shares: Array) -> Array:
    return (shares + 1 / len(shares)) / 2
