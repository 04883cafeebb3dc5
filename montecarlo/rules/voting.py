"""The vote among a point's neighbours."""

import numpy as np

from montecarlo.neighbours import Index
from montecarlo.neighbours.jit import kernel
from montecarlo.neighbours.ties import uniform
from theory.basics import Array

REJECTED = -1
NO_SHARES = np.empty((0, 0))


def vote(
    index: Index,
    labels: Array,
    queries: Array | None,
    k: int,
    keys: Array,
    quorum: int = 0,
    jobs: int = 1,
    shares: Array | None = None,
) -> Array:
    """The class with most of each query's k votes, or REJECTED if they fall short of the quorum.

    Each query's key breaks its ties, of distance and of votes. With no queries, each indexed point
    is judged by all the others. `shares` gains each label's share of each query's votes.
    """
    leave_out, classes = queries is None, int(labels.max()) + 1
    decided, tallies = np.empty(len(keys), labels.dtype), NO_SHARES if shares is None else shares

    def visit(rows: Array, neighbours: Array) -> None:
        _decide(rows, neighbours, labels, classes, leave_out, quorum, keys, decided, tallies)

    index.search(queries, k + leave_out, visit, jobs, keys)
    return decided


def fresh_keys(n: int, rng: np.random.Generator) -> Array:
    return rng.bit_generator.random_raw(n)


@kernel
def _decide(
    rows: Array,
    neighbours: Array,
    labels: Array,
    classes: int,
    leave_out: bool,
    quorum: int,
    keys: Array,
    decided: Array,
    shares: Array,
) -> None:
    k = neighbours.shape[1] - leave_out
    counts, votes = np.zeros(classes + 1, np.int64), np.empty(k, labels.dtype)  # last: REJECTED
    for i, row in enumerate(rows):
        top = skipped = leaders = 0
        for j in range(k):
            skipped |= leave_out and neighbours[i, j] == row  # by index: it may have copies
            votes[j] = labels[neighbours[i, j + skipped]]
            counts[votes[j]] += 1
            top = max(top, counts[votes[j]])
        for j in range(k):
            label = votes[leaders] = votes[j]
            if len(shares):
                shares[row, label] += counts[label] / k
            leaders += counts[label] == top
            counts[label] = 0
        chosen, luckiest = votes[0], -1.0
        for j in range(leaders if leaders > 1 else 0):  # by label, since the order may be any
            luck = uniform(keys[row], -2 - votes[j])
            if luck > luckiest:
                chosen, luckiest = votes[j], luck
        decided[row] = chosen if top >= quorum else REJECTED
