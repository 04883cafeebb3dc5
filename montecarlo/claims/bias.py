"""Bounds on how far a rule at a finite N still is from its limit."""

import numpy as np

from montecarlo import neighbours
from montecarlo.claims.bench import Bench, queries_of
from montecarlo.engines.cell import Cell
from montecarlo.engines.estimate import Estimate, combined
from theory.distributions import Mixture

UNBOUNDED = Estimate(np.inf)
AMPLE_POINTS = 10  # of each class, below which a sample often lacks one, whatever its size


def from_two_sizes(small: Estimate, large: Estimate, fall: float) -> Estimate:
    """The bias of `large`, if that of `small` is at least `fall` times as great.

    The two readings then differ by at least fall − 1 times the bias. That holds once a rule
    converges at its rate, and not on a plateau before it, which the caller must rule out.
    """
    return combined(np.array([1, -1]) / (fall - 1), [small, large])


def drift(bench: Bench, cell: Cell) -> Estimate:
    """How far the posteriors of all the points that a query consults are from its own.

    Their labels can be coupled to those of the limit, and differ with just this chance. So it
    bounds the bias of a vote; of editing, which also feels edges, it tells only that N is large.
    """
    problem, rng = cell.problem, bench.rng("drift", cell.problem.digest, cell.n)
    consulted = cell.vote.k * (1 + cell.vote.rounds)
    means = []
    for _ in range(24):
        x = problem.sample(max(int(cell.rule.fewest_judges(cell.n)), consulted), rng)[0]
        queries, weights, eta = queries_of(problem, 256, rng)
        seen = problem.posterior(
            x[neighbours.Index(x, metric=cell.vote.metric).nearest(queries, consulted).T.ravel()]
        )
        moved = abs(seen.reshape(consulted, *eta.shape) - eta).sum(axis=(0, 2)) / 2
        means.append(np.mean(weights * moved))
    return Estimate.mean(means)


def meets_every_class(cell: Cell, n: int) -> bool:
    law = cell.problem.law
    if isinstance(law, Mixture):
        return bool(n * law.priors[law.priors > 0].min() >= AMPLE_POINTS)
    counts = np.bincount(cell.problem.sample(n, 0)[1], minlength=cell.problem.classes)
    return bool(counts.min() >= AMPLE_POINTS)


def among_the_tied(cell: Cell) -> float:
    """When all the points at an atom vote: Chernoff's bound on the likeliest class losing."""
    if cell.vote.quorum or cell.vote.loss or cell.vote.edits or cell.problem.label_noise:
        return np.inf
    mixture = cell.problem.mixture
    joint = mixture.by_class(mixture.atoms[1])
    top = joint.max(axis=0)
    return float(np.sum((top - joint) * (1 - (np.sqrt(top) - np.sqrt(joint)) ** 2) ** cell.n))
