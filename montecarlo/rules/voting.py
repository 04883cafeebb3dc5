"""The vote among a point's neighbours."""

import numpy as np

from montecarlo.neighbours import Index
from montecarlo.neighbours.jit import kernel
from theory.basics import Array

REJECTED = -1


def vote(
    index: Index,
    labels: Array,
    queries: Array | None,
    k: int,
    rng: np.random.Generator,
    quorum: int = 0,
    jobs: int = 1,
) -> Array:
    """The class with most of each query's k votes, or REJECTED if they fall short of the quorum.

    A tie is split at random. With no queries, each indexed point is judged by all the others.
    """
    leave_out = queries is None
    n, classes = len(labels if queries is None else queries), int(labels.max()) + 1
    decided, luck = np.empty(n, labels.dtype), rng.random(n if k > 1 else 0)

    def visit(rows: Array, neighbours: Array) -> None:
        _decide(rows, neighbours, labels, classes, leave_out, quorum, luck, decided)

    index.search(queries, k + leave_out, visit, jobs)
    return decided


@kernel
def _decide(
    rows: Array,
    neighbours: Array,
    labels: Array,
    classes: int,
    leave_out: bool,
    quorum: int,
    luck: Array,
    decided: Array,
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
            leaders += counts[label] == top
            counts[label] = 0
        chosen = votes[int(luck[row] * leaders) if leaders > 1 else 0]
        decided[row] = chosen if top >= quorum else REJECTED
