"""Samples that hold too few points of a component, or of a class, to win a vote.

If it lies apart, such samples hold all of the error, and a run may meet none. So both engines
draw them on purpose: beside each ordinary sample a starved one, weighted by its chance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy import special

from montecarlo.engines.cell import Cell
from theory import Array
from theory.distributions import Mixture
from theory.distributions.mixture import choose
from theory.distributions.proposal import Weighted, for_queries

COMMON = 0.5  # a chance at which even ten samples meet the event, all but once in 1,000 runs
AMPLE = 100  # events in a run, for their count to be nearly normal
RUNS = 32  # of ranks, which place a weighted majority well enough
NEGLIGIBLE = 1e-13  # an error rate below any integral's accuracy
FEWEST_QUERIES = 100  # of a sample, for thinning them to be worth its noise,
SELDOM = 0.1  # and the chance of a shortage, which scales that noise


@dataclass(frozen=True)
class Shortage:
    """The event that one of these groups has fewer than `needed` of a sample's n points."""

    mixture: Mixture
    n: int
    needed: int
    groups: tuple[int, ...]

    @cached_property
    def _members(self) -> Array:
        return groups_of(self.mixture)[list(self.groups)]

    @cached_property
    def _chances(self) -> Array:
        return too_few(self.mixture, self.n, self.needed)[list(self.groups)]

    @cached_property
    def _levels(self) -> Array:
        """Each group's chance of having fewer than 1, 2, … `needed` points."""
        masses = self._members @ self.mixture.weights
        return fewer_than(np.arange(1, self.needed + 1), self.n, masses[:, None])

    def likelihood(self, counts: Array) -> Array:
        """How many times likelier `draw` is than plain sampling to give each row of counts."""
        return np.sum(counts @ self._members.T < self.needed, axis=1) / self._chances.sum()

    def draw(self, samples: int, rng: np.random.Generator) -> Array:
        """Counts by component: choose a group by its chance, and starve it (Karp and Luby)."""
        chosen = choose(self._chances / self._chances.sum(), samples, rng)
        inside = self._members[chosen] * self.mixture.weights
        outside, share = self.mixture.weights - inside, inside.sum(axis=1, keepdims=True)
        levels = self._levels[chosen]
        few = np.sum(levels < rng.random((samples, 1)) * levels[:, -1:], axis=1)
        rest = rng.multinomial(self.n - few, outside / outside.sum(axis=1, keepdims=True))
        return rng.multinomial(few, inside / share) + rest

    def needs_all(self, queries: int) -> bool:
        """Of so many for each sample."""
        return queries < FEWEST_QUERIES or self._chances.sum() > SELDOM

    def thinned(self, queries: Weighted, counts: Array) -> Weighted:
        """A quarter of each sample's queries, weighted to stand for all.

        The shortage tells at those in a starved group, which get up to two thirds of the places.
        Within either kind the queries are in random order, so the first will do.
        """
        each = len(queries.x) // len(counts)
        weights = queries.weights if len(queries.weights) else np.ones(len(queries.x))
        starved = (counts @ self._members.T < self.needed) @ self._members > 0
        likeliest = self.mixture.likeliest(queries.x).reshape(-1, len(counts), each)
        exposed = (likeliest & starved.T[..., None]).any(axis=0) & (weights.reshape(-1, each) > 0)
        places, many = np.arange(kept := each // 4), exposed.sum(axis=1, keepdims=True)
        taken = np.clip(2 * kept // 3, kept - (each - many), many)
        first = places < taken
        ranks = np.where(first, places, places - taken + many)
        order = np.take_along_axis(np.argsort(~exposed, kind="stable"), ranks, axis=1)
        rows = (order + each * np.arange(len(counts))[:, None]).ravel()
        stands_for = np.where(first, many, each - many) / np.where(first, taken, kept - taken)
        x, eta = (own.T.take(rows, axis=1).T for own in (queries.x, queries.posterior))
        return Weighted(x, weights[rows] * stands_for.ravel() * (kept / each), eta)


def draw_counts(
    shortages: Sequence[Shortage], starved: Shortage | None, samples: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Counts by component, a row a sample: with this shortage, or else with none of them.

    Also each sample's weight w, which is 0 for an ordinary one. With B a starved sample's score and
    A an ordinary one's, A + Σ w(B − A) has the mean of a plain sample's score.
    """
    mixture, n = shortages[0].mixture, shortages[0].n
    counts = starved.draw(samples, rng) if starved else rng.multinomial(n, mixture.weights, samples)
    while True:
        likelihood = np.sum([shortage.likelihood(counts) for shortage in shortages], axis=0)
        if starved or not likelihood.any():
            break
        counts[likelihood > 0] = rng.multinomial(n, mixture.weights, np.count_nonzero(likelihood))
    return counts, 1 / likelihood if starved else likelihood


def worth_drawing(cell: Cell, samples: int, least: float, power: int) -> tuple[Shortage, ...]:
    """The shortages that this many samples meet rarely, and whose chance times their stake, to
    this power, is more than `least`."""
    counts = needs(cell) | (needs(replace(cell, rule=cell.versus)) if cell.versus else set())
    plan = samples, least, power
    found = (_shortage(cell.problem.mixture, cell.n, needed, *plan) for needed in sorted(counts))
    return tuple(filter(None, found))


@lru_cache(maxsize=2**14)
def _shortage(
    mixture: Mixture, n: int, needed: int, samples: int, least: float, power: int
) -> Shortage | None:
    chances, at_stake = too_few(mixture, n, needed), stakes(mixture)
    if chances.max() < NEGLIGIBLE:
        return None
    matters = (at_stake**power * chances > least) & (at_stake * chances > NEGLIGIBLE)
    groups = np.flatnonzero(matters & (chances < min(COMMON, AMPLE / samples)))
    if not 0 < chances[groups].sum() < COMMON:
        return None
    return Shortage(mixture, n, needed, tuple(groups.tolist()))


def needs(cell: Cell) -> set[int]:
    """The counts below which a group's queries are lost, or rejected."""
    if not cell.rule.trains:
        return set()
    vote, k = cell.vote, cell.vote.k
    counts = {vote.quorum, k - vote.quorum + 1} if vote.quorum else {k // 2 + 1}
    if vote.weights == "distance":  # a group's own points are far the nearest
        counts = {1}
    elif vote.by_rank or vote.loss:
        weights, sizes = np.array(vote.runs(RUNS)).T
        totals = np.cumsum(np.r_[0, weights * sizes]) / (weights @ sizes)
        costs = np.array(vote.loss or 1 - np.eye(2))
        shares = costs / np.maximum(costs + costs.T, 1e-300)  # with which one class beats another
        extremes = np.quantile(shares[~np.eye(len(costs), dtype=bool)], [0, 1])
        counts = {
            min(int(j) + 1, k) for j in np.interp(extremes, totals, np.cumsum(np.r_[0, sizes]))
        }
    return {min(count + vote.edits, cell.n) for count in counts}  # no point judges itself


@lru_cache(maxsize=2**14)
def too_few(mixture: Mixture, n: float, needed: int) -> Array:
    """Each group's chance of having fewer than `needed` of n points."""
    return fewer_than(needed, n, groups_of(mixture) @ mixture.weights)


def fewer_than(needed: int | Array, n: float, mass: Array) -> Array:
    return special.betaincc(needed, np.maximum(float(n) - needed + 1, 1e-9), mass.clip(0, 1))


@lru_cache(maxsize=64)
def groups_of(mixture: Mixture) -> Array:
    """Which components each group has: every one alone, and then each class of several."""
    classes = mixture.labels == np.arange(mixture.classes)[:, None]
    return np.vstack([np.eye(len(mixture.labels)), classes[classes.sum(axis=1) > 1]])


@lru_cache(maxsize=64)
def stakes(mixture: Mixture) -> Array:
    """How much the Bayes rule's error would rise if it knew nothing of each group."""
    x, weights, eta = for_queries(mixture).probe
    logs = np.array([part.log_density(x) for part in mixture.components])
    logs += np.log(mixture.weights)[:, None]
    rises, leaders = [], logs.argmax(axis=0)
    for members in groups_of(mixture) > 0:
        # The greatest term stands for its class, which is near enough, and cannot underflow.
        rows = np.flatnonzero(members[leaders])
        rest = np.where(members[:, None], -np.inf, logs[:, rows])
        right = eta[rows, mixture.labels[rest.argmax(axis=0)]] * (rest.max(axis=0) > -np.inf)
        rises.append(weights[rows] @ (eta[rows, mixture.labels[leaders[rows]]] - right) / len(x))
    return np.clip(rises, 0, groups_of(mixture) @ mixture.weights)
