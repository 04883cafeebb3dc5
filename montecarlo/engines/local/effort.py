"""What one query takes: how many neighbours, and whether its labels can be averaged over."""

from functools import lru_cache
from math import comb

import numpy as np

from montecarlo.engines.cell import Cell
from montecarlo.rules.vote import Vote
from theory import Problem
from theory.distributions import Mixture
from theory.editing import edited_posterior
from theory.integration.reduction import spherical
from theory.rejecting import reject_rates
from theory.votes import majority

STEPS_PER_VOTE = 1500  # of exact averaging that are worth their time
LEAST_STEPS = 100_000  # that always are: drawing labels would need far more queries
FEW_VOTES = 63  # to which one draw serves every k; beyond, a ball is the cheaper where it is known
CANDIDATES = 32  # for each query on a ball, so that at k = 10⁹ a few in 1,000 are close calls
FEW_WEIGHTED_VOTES = 255  # beyond, shells are the cheaper, and act like a k within 0.1% of theirs
SHELLS = 32  # of a ball, in each of which weights are held at their mean
MOST_PATTERNS = 256  # of weighted labels, which are averaged over one by one


def on_balls(cell: Cell) -> bool:
    """Whether a query draws just the radius of its ball, and not each neighbour."""
    law, few = cell.problem.law, FEW_WEIGHTED_VOTES if cell.vote.by_rank else FEW_VOTES
    if cell.vote.k <= few or cell.vote.edits or not isinstance(law, Mixture):
        return False
    if law.has_atoms or cell.vote.weights == "distance":
        return False
    return law.dim == 1 or all(map(spherical, law.components))


def span_of(k: int) -> range:
    """The values that share their draws with this one."""
    if k <= FEW_VOTES:
        return range(1, 2) if k == 1 else range(2, FEW_VOTES + 1)
    return range(1 << k.bit_length() - 1, 1 << k.bit_length())


def averages_labels(vote: Vote, classes: int) -> bool:
    k, quorum = vote.k, vote.quorum
    if vote.weights != "uniform":
        return k == 1 or (vote.by_rank and classes ** min(k, 9) <= MOST_PATTERNS)
    steps = (
        comb(k + 2, 2) * 2 * classes if quorum and classes > 2 else comb(k + classes, k) * classes
    )
    return k == 1 or steps <= max(STEPS_PER_VOTE * k, LEAST_STEPS)


def draws(cell: Cell) -> float:
    """About how many neighbours one query needs: (k + 1)/survival times more with each round."""
    if not cell.vote.edits:
        return 1 if on_balls(cell) else cell.vote.k
    return _editing_draws(cell.problem, cell.vote)


@lru_cache(maxsize=1024)
def _editing_draws(problem: Problem, vote: Vote) -> float:
    eta = problem.observed(problem.posterior(problem.sample(64, 0)[0]))
    k, quorum = vote.k, vote.quorum
    if quorum:  # a rejected point is kept, so few are lost
        return float(np.mean((k + 1) / (1 - reject_rates(eta, k, quorum)[:, 0])))
    cost = np.ones(len(eta))
    for _ in range(min(vote.rounds, 30)):
        cost *= (k + 1) / np.sum(eta * majority(eta, k), axis=1)
        eta = edited_posterior(eta, k)
    return float(cost.mean())
