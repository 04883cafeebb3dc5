"""The outcome of a vote whose k labels are independent, each with its own distribution.

It is averaged exactly, over every count of votes by class, where there are few enough of those.
Otherwise the labels are drawn.
"""

from functools import lru_cache
from itertools import accumulate, combinations_with_replacement

import numpy as np
from scipy import stats

from montecarlo.engines.local.effort import SHELLS, averages_labels
from montecarlo.neighbours.jit import kernel
from montecarlo.rules.vote import Vote
from montecarlo.rules.voting import closeness, leaders
from theory import Array

LABEL_DRAWS = 32  # for each query on a ball, whose shells cost as much
# A close vote between two classes has no skew, so a normal law for it is off by only about 1/k.
NORMAL_VOTES = 10**4


def outcomes(
    chances: Array, votes: list[Vote], rng: np.random.Generator, distances: Array | None = None
) -> list[Array]:
    """For each quorum of one k, the chance of each decision; `chances` is (vote, query, class)."""
    (k, queries, classes), quorums, first = chances.shape, [vote.quorum for vote in votes], votes[0]
    if k == 1 and not first.loss:
        return [chances[0]] * len(quorums)
    if not averages_labels(first, classes):
        labels = np.sum(chances.cumsum(axis=2)[..., :-1] < rng.random((k, queries, 1)), axis=2)
        slots = (labels + classes * np.arange(queries)).ravel()
        weights = first.rank_weights().repeat(queries) if first.by_rank else None
        if first.weights == "distance" and distances is not None:
            weights = closeness(distances.T).T.ravel()
        counts = np.bincount(slots, weights, queries * classes).reshape(queries, classes)
        return [_decision(counts, vote) for vote in votes]
    if first.by_rank:
        sums, reached = np.zeros((1, classes)), np.ones((1, queries))
        for weight, own in zip(first.rank_weights(), chances, strict=True):
            sums = (sums[:, None] + weight * np.eye(classes)).reshape(-1, classes)
            reached = (reached[:, None] * own.T).reshape(-1, queries)
        return [reached.T @ _decision(sums, first)] * len(votes)
    if quorums[0]:  # only one class can have a quorum, so each faces all the rest
        own = chances.mT.reshape(k, 1, -1) if classes > 2 else chances.mT[:, :1]
        rest = np.maximum(1 - own, 0) if classes > 2 else chances.mT[:, 1:]
        reached = _spread(np.concatenate([own, rest], axis=1), *_lattice(k, 2)[:2])
        # From all votes for the class, down to all against; so read backwards it is the other's.
        tails = reached[:, None] if classes > 2 else np.stack([reached, reached[::-1]], axis=1)
        tails = list(accumulate(tails[: k + 1 - min(quorums)]))
        return [tails[k - quorum].reshape(classes, queries).T for quorum in quorums]
    successors, starts, counts = _lattice(k, classes)
    reached = _spread(np.ascontiguousarray(chances.mT), successors, starts)
    return [np.einsum("sc,sq->cq", _decision(counts, first), reached).T] * len(quorums)


def outcome_of_shells(shares: Array, vote: Vote, rng: np.random.Generator) -> Array:
    """The same for runs of votes that are alike; `shares` is (run, query, class)."""
    k, runs, classes = vote.k, vote.runs(SHELLS), shares.shape[2]
    if len(runs) == 1 and (vote.quorum or (classes == 2 and not vote.loss)):
        enough = [vote.quorum] if vote.quorum else {(k + 1) // 2, k // 2 + 1}  # a tie is half a win
        return np.mean(
            [stats.binom.sf(each - 1, k, shares[0].clip(0, 1)) for each in enough], axis=0
        )
    weights, sizes = np.array(runs, float).T
    squares = sizes * weights**2
    even = (sizes @ weights) ** 2 >= NORMAL_VOTES * squares.sum()
    if even and classes == 2 and not (vote.loss or vote.quorum):
        lead = (sizes * weights) @ (shares[..., 0] - 0.5)
        spread = np.sqrt(squares @ shares.prod(axis=2)).clip(1e-150)
        return stats.norm.cdf(np.c_[lead, -lead] / spread[:, None])
    draws = LABEL_DRAWS if vote.by_rank else 1
    shares = shares.clip(0) / shares.clip(0).sum(axis=2, keepdims=True)
    counts = sum(
        weight * rng.multinomial(size, own, (draws, len(own)))
        for (weight, size), own in zip(runs, shares, strict=True)
    )
    return (
        _decision(np.reshape(counts, (-1, classes)), vote).reshape(draws, -1, classes).mean(axis=0)
    )


def _decision(counts: Array, vote: Vote) -> Array:
    leading = leaders(counts.T, vote)
    return (leading / np.maximum(leading.sum(axis=0), 1)).T


@lru_cache(maxsize=32)
def _lattice(k: int, classes: int) -> tuple[Array, Array, Array]:
    """The counts after each number of votes, and where one more vote for each class leads."""
    levels = [list(combinations_with_replacement(range(classes), j)) for j in range(k + 1)]
    places = {votes: i for level in levels for i, votes in enumerate(level)}
    successors = [
        [places[tuple(sorted((*votes, label)))] for label in range(classes)]
        for level in levels[:-1]
        for votes in level
    ]
    starts = np.cumsum([0, *map(len, levels)])
    counts = [np.bincount(votes, minlength=classes) for votes in levels[-1]]
    return np.array(successors), starts, np.array(counts)


@kernel
def _spread(chances: Array, successors: Array, starts: Array) -> Array:
    """The chance of each final count, by query; queries are taken a cacheful at a time."""
    (k, classes, queries), states, width = chances.shape, starts[-1] - starts[-2], 64
    reached = np.empty((states, queries))
    now, then = np.empty((states, width)), np.empty((states, width))
    for first in range(0, queries, width):
        some = min(width, queries - first)
        now[0] = 1
        for vote in range(k):
            then[: starts[vote + 2] - starts[vote + 1]] = 0
            for label in range(classes):
                chance = chances[vote, label, first : first + some]
                for state in range(starts[vote + 1] - starts[vote]):
                    after = np.uint64(successors[starts[vote] + state, label])
                    for q in range(some):
                        then[after, q] += now[state, q] * chance[q]
            now, then = then, now
        for state in range(states):
            for q in range(some):
                reached[state, first + q] = now[state, q]
    return reached
