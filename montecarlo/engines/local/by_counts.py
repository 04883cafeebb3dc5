"""A vote in a sample whose count from each component is given, as a starved sample's is."""

from functools import lru_cache

import numpy as np

from montecarlo.engines.local.inversion import Inversion
from montecarlo.engines.local.outcomes import outcomes
from montecarlo.engines.local.surroundings import Neighbours, Surroundings
from montecarlo.rules.rule import Vote
from theory import Array
from theory.distributions import Mixture


def votes_given(
    mixture: Mixture, counts: Array, x: Array, votes: list[Vote], rng: np.random.Generator
) -> list[Array]:
    """Each component's nearest points are drawn apart, and the k nearest of them all vote."""
    k = votes[0].k
    distances = np.full((len(x), len(mixture.components), k), np.inf)
    for j, alone in enumerate(_apart(mixture)):
        rows = np.flatnonzero(counts[:, j])
        if not len(rows):
            continue
        neighbours: Neighbours
        if mixture.dim == 1:
            neighbours = Inversion(alone, counts[rows, j], x[rows, 0], rng)
        else:
            around = Surroundings(alone, counts[rows, j], x[rows], rng)
            neighbours = around.neighbours(np.arange(len(rows)), k)
        for rank in range(k):
            if len(some := np.flatnonzero(counts[rows, j] > rank)):
                distances[rows[some], j, rank] = np.linalg.norm(neighbours.take(some), axis=1)
    voters = np.argsort(distances.reshape(len(x), -1), axis=1)[:, :k] // k
    return outcomes(np.eye(mixture.classes)[mixture.labels[voters.T]], votes, rng)


@lru_cache(maxsize=64)
def _apart(mixture: Mixture) -> list[Mixture]:
    return [Mixture((c,), np.ones(1), np.zeros(1, np.int16), 1) for c in mixture.components]
