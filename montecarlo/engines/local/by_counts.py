"""A vote in a sample whose count from each component is given, as a starved sample's is."""

from functools import lru_cache

import numpy as np

from montecarlo.engines.local.inversion import Inversion
from montecarlo.engines.local.outcomes import outcomes
from montecarlo.engines.local.surroundings import Neighbours, Surroundings
from montecarlo.rules.vote import Vote
from theory import Array, Problem
from theory.distributions import Mixture


def votes_given(
    problem: Problem, counts: Array, x: Array, votes: list[Vote], rng: np.random.Generator
) -> list[Array]:
    """Each component's nearest points are drawn apart, and the k nearest of them all vote."""
    k, mixture = votes[0].k, problem.mixture
    distances: Array = np.full((len(x), len(mixture.components), k), np.inf)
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
    distances = distances.reshape(len(x), -1)
    voters = np.argsort(distances, axis=1)[:, :k]
    labels = problem.observed(np.eye(mixture.classes))[mixture.labels[voters.T // k]]
    return outcomes(labels, votes, rng, np.take_along_axis(distances, voters, axis=1).T)


@lru_cache(maxsize=64)
def _apart(mixture: Mixture) -> list[Mixture]:
    return [Mixture((c,), np.ones(1), np.zeros(1, np.int16), 1) for c in mixture.components]
