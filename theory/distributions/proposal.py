"""Importance sampling: points drawn more often where rare errors arise, with weights that undo it.

Errors arise where classes overlap, and at finite N also in tails and beside edges. Plain draws
may never meet those places. Every component keeps a share of the draws, so weights are bounded.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from theory.basics import Array
from theory.distributions.bridges import bridges
from theory.distributions.components import Component, LogDensities
from theory.distributions.halos import Halo, evened, halo_of
from theory.distributions.mixture import Exponential, Mixture, choose
from theory.votes import minority

RARE = 0.02  # a Bayes error at which 1,000 plain queries hold only some 20 errors
HALO = 0.3  # the share of draws for tails and edges; it can raise a variance by 1/(1 − HALO)
WEIGHTLESS = 1e-25  # far below any rate that an integral resolves
PROBE = 2048


class Weighted(NamedTuple):
    """Points whose weighted mean of any function estimates its expectation."""

    x: Array
    weights: Array
    posterior: Array


@dataclass(frozen=True, eq=False)
class Proposal:
    """The mixture's own components and then bridges between them, each with its share."""

    mixture: Mixture
    parts: tuple[Component, ...]
    shares: Array
    halo: float = 0.0

    def draw(self, n: int, rng: np.random.Generator, exp: Exponential = np.exp) -> Weighted:
        """n independent points, drawn part by part and then shuffled."""
        # A multinomial draw could turn on the last digits of equal shares, which vary by processor.
        counts = np.bincount(choose(self.shares, n, rng), minlength=len(self.parts))
        own = len(self.mixture.components)
        x = self.mixture.sample_from(np.repeat(np.arange(own), counts[:own]), rng)[0]
        if own < len(self.parts):
            between = zip(self.parts[own:], counts[own:].tolist(), strict=True)
            x = np.hstack([x.T, *(part.sample(count, rng).T for part, count in between)]).T
        starts, outward = np.cumsum(counts) - counts, rng.binomial(counts, self.halo)
        for j in np.flatnonzero(outward):
            rows = slice(starts[j], starts[j] + outward[j])
            x[rows] = self._halos[j].move(x[rows], rng)
        x, weights, posterior = self.weigh(x.T.take(rng.permutation(n), axis=1).T, exp)
        # No rule need be run far out where the problem has no mass.
        if len(lost := np.flatnonzero(~(weights > WEIGHTLESS))):
            kept = np.argmax(weights > np.nanmax(weights) / 3)  # rounding would pick among equals
            x[lost], posterior[lost], weights[lost] = x[kept], posterior[kept], 0
        return Weighted(x, weights, posterior)

    def weigh(self, x: Array, exp: Exponential = np.exp) -> Weighted:
        logs, own = self._log_densities(x), len(self.mixture.components)
        log_density, posterior = self.mixture.combine(logs[:own].copy(), exp)

        def against_mixture(log_part: Array) -> Array:
            gap = log_part - log_density
            return exp(gap.clip(-600, 700, out=gap))  # an underflow is slow

        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            ratio = (1 - self.halo) * self.shares @ against_mixture(logs)
            if self.halo:
                halos = [
                    halo.log_density(x, row) for halo, row in zip(self._halos, logs, strict=True)
                ]
                ratio += self.halo * self.shares @ against_mixture(np.array(halos))
            return Weighted(x, np.where(ratio > 1e-250, 1 / ratio, 0), posterior)

    @cached_property
    def _log_densities(self) -> LogDensities:
        return LogDensities(self.parts)

    @cached_property
    def _halos(self) -> list[Halo]:
        informative = np.arange(self.mixture.dim)[self.mixture.informative[0]].tolist()
        return [halo_of(part, informative) for part in (self.parts if self.halo else ())]

    @cached_property
    def probe(self) -> Weighted:
        """A fixed small draw, from which to plan."""
        return self.draw(PROBE, np.random.default_rng(0))

    @cached_property
    def bayes_error(self) -> float:
        """To within a few tenths of itself."""
        return float(np.mean(self.probe.weights * minority(self.probe.posterior)))

    @cached_property
    def typical_weight(self) -> float:
        """The weight of a point at which errors are made; 0 if the classes do not overlap."""
        errors = self.probe.weights * minority(self.probe.posterior)
        return float(errors @ self.probe.weights / errors.sum()) if errors.any() else 0.0


@lru_cache(maxsize=64)
def for_overlaps(mixture: Mixture) -> Proposal:
    """For functions of the posterior: the mixture itself, unless errors are rare."""
    even = Proposal(mixture, mixture.components, evened(mixture.weights))
    if even.bayes_error >= RARE:
        return Proposal(mixture, mixture.components, mixture.weights)
    parts, overlaps = bridges(mixture)
    if not parts or overlaps.max() < WEIGHTLESS:
        return even
    shares = np.r_[even.shares, evened(overlaps / overlaps.sum())] / 2
    return Proposal(mixture, (*mixture.components, *parts), shares)


@lru_cache(maxsize=64)
def for_queries(mixture: Mixture) -> Proposal:
    """For a rule's queries: every component however rare, the overlaps, and their halos."""
    found = for_overlaps(mixture)
    shares = found.shares if errors_are_rare(mixture) else evened(mixture.weights)
    return Proposal(mixture, found.parts, shares, HALO)


def errors_are_rare(mixture: Mixture) -> bool:
    return for_overlaps(mixture).shares is not mixture.weights
