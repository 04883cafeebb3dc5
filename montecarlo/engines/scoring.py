"""From decisions to rates. No formula's code scores a simulation."""

from functools import partial

import numpy as np

from montecarlo.engines.cell import Scores
from montecarlo.neighbours.jit import kernel
from theory import Array
from theory.losses import Loss

CHUNK = 512  # queries, whose running sums stay in the nearest cache
UNWEIGHTED = np.empty(0)


class Scorer:
    """For queries with the posteriors eta, which come in so many units of equal size."""

    def __init__(
        self, eta: Array, loss: Loss | None, units: int, weights: Array = UNWEIGHTED
    ) -> None:
        self._units, self._weights = units, weights
        self._binned: tuple[Array | None, Scores] = None, {}  # the latest votes, by quorum
        self._costs = {"error": _error_costs(eta)}
        if loss:
            self._costs["risk"] = np.transpose(loss) @ eta.T

    def __call__(self, chances: Array) -> Scores:
        """Each unit's rates, from the `chances` of a rule's Decisions."""
        chances, scores = np.ascontiguousarray(chances), {}
        for name, costs in self._costs.items():
            sums = np.zeros((2, self._units))
            _add_up(chances, chances.dtype == bool, costs, self._weights, sums)
            scores[name], scores["reject"] = sums * (self._units / costs.shape[1])
        return scores

    def at_quorum(self, votes: Array, quorum: int) -> Scores:
        """The same from each class's votes. One pass over them serves every quorum."""
        if self._binned[0] is not votes:
            rates, k = {}, int(votes[:, 0].sum())
            for name, costs in self._costs.items():
                bins = np.zeros((self._units, k + 1, 2))
                _bin(votes, costs, self._weights, bins)
                spent, mass = bins.T * (self._units / costs.shape[1])
                rates[name] = spent[::-1].cumsum(axis=0)[::-1]
                rates["reject"] = np.vstack([0 * mass[0], mass.cumsum(axis=0)])
            self._binned = votes, rates
        return {name: rates[quorum] for name, rates in self._binned[1].items()}


@kernel
def _bin(votes: Array, costs: Array, weights: Array, bins: Array) -> None:
    """Add each query's cost and weight to its unit's bin for the size of its winning vote."""
    each = costs.shape[1] // len(bins)
    most, cost = np.empty(CHUNK, votes.dtype), np.empty(CHUNK)
    for unit, own in enumerate(bins):
        for start in range(unit * each, (unit + 1) * each, CHUNK):
            size, most[:] = min(CHUNK, (unit + 1) * each - start), 0
            for label in range(len(votes)):
                count, price = votes[label, start:], costs[label, start:]
                for q in range(size):
                    new, old, theirs, ours = count[q], most[q], price[q], cost[q]
                    most[q], cost[q] = max(new, old), theirs if new > old else ours
            for q in range(size):
                weight = weights[np.uint64(start + q)] if len(weights) else 1.0
                own[most[q], 0] += weight * cost[q]
                own[most[q], 1] += weight


def _error_costs(eta: Array) -> Array:
    """For each class, each query's chance of having another. It is summed, so nothing cancels."""
    if eta.shape[1] == 2:
        return eta.T[::-1].copy()
    costs, later = np.zeros(eta.shape[::-1]), np.zeros(len(eta))
    for label in range(1, len(costs)):  # NumPy's cumsum is slow along so short an axis
        np.add(costs[label - 1], eta[:, label - 1], out=costs[label])
    for label in reversed(range(1, len(costs))):
        later += eta[:, label]
        costs[label - 1] += later
    return costs


@partial(kernel, fastmath={"reassoc"})
def _add_up(chances: Array, marks: bool, costs: Array, weights: Array, sums: Array) -> None:
    classes, queries = costs.shape
    cost, mass, each = np.empty(CHUNK), np.empty(CHUNK), queries // sums.shape[1]
    unit, left = 0, each
    for start in range(0, queries, CHUNK):
        size = min(CHUNK, queries - start)
        cost[:], mass[:] = 0, 0
        for label in range(classes):
            chance, price = chances[label, start:], costs[label, start:]
            for q in range(size):
                cost[q], mass[q] = cost[q] + chance[q] * price[q], mass[q] + chance[q]
        for q in range(size):
            tied = max(mass[q], 1) if marks else 1
            cost[q], mass[q] = cost[q] / tied, 1 - (min(mass[q], 1) if marks else mass[q])
        for q, weight in enumerate(weights[start : start + size]):
            cost[q], mass[q] = weight * cost[q], weight * mass[q]
        done = 0
        while done < size:
            run, spent, rejected = min(left, size - done), 0.0, 0.0
            for at in range(np.uint64(done), np.uint64(done + run)):
                spent, rejected = spent + cost[at], rejected + mass[at]
            sums[0, unit] += spent
            sums[1, unit] += rejected
            done += run
            unit, left = (unit + 1, each) if run == left else (unit, left - run)
