"""The vote among a point's neighbours: they are counted by class, and the leaders win."""

from collections.abc import Callable, Sequence

import numpy as np

from montecarlo import neighbours
from montecarlo.neighbours.jit import bare_kernel, kernel
from montecarlo.rules.labels import REJECTED
from montecarlo.rules.vote import Vote
from theory import Array

TIE = 1e-12  # the relative difference of two sums that are equal but for rounding
NO_ROWS = np.empty(0, np.int32)


def leaders(counts: Array, vote: Vote) -> Array:
    """Which classes may be decided, from their votes in a row for each. None means a reject."""
    if vote.quorum and vote.all_tied:  # of more voters, the same share is needed
        return counts * vote.k >= vote.quorum * counts.sum(axis=0)
    if vote.quorum:  # it is over half, so only one class can have it
        return counts >= vote.quorum
    if vote.loss:
        risks = np.transpose(vote.loss) @ counts
        return risks <= risks.min(axis=0) + TIE * risks.max(axis=0)
    top = counts.max(axis=0)
    return counts >= (top * (1 - TIE) if vote.by_rank else top)


def count(
    index: neighbours.Index, labels: Array, classes: int, queries: Array, ks: Sequence[int]
) -> Array:
    """For each of the rising ks, each class's votes at each query, from one search."""
    counts, steps = np.zeros((len(ks), classes, len(queries)), _counter(ks[-1])), np.array(ks)

    def visit(rows: Array, found: Array) -> None:
        _count(found, NO_ROWS, labels, steps, rows, counts)

    index.search(queries, ks[-1], visit, ordered=len(ks) > 1)
    return counts


def weigh(
    index: neighbours.Index,
    labels: Array,
    classes: int,
    queries: Array,
    vote: Vote,
    keys: Array | None,
) -> Array:
    """Each class's votes at each query, for any vote."""
    counts = np.empty((len(queries), classes))

    def keep(rows: Array, own: Array) -> None:
        counts[rows] = own.T

    _poll(index, labels, classes, queries, vote, keys, keep)
    return np.ascontiguousarray(counts.T)


def decide(
    index: neighbours.Index, labels: Array, queries: Array | None, vote: Vote, keys: Array
) -> Array:
    """Each query's class, or REJECTED. Its key breaks its ties, of distance and of votes.

    With no queries, each indexed point is judged by all the others.
    """
    decided = np.empty(len(keys), labels.dtype)
    if vote.k == 1 and queries is not None and not (vote.all_tied or vote.loss):
        index.search(queries, 1, lambda rows, found: decided.put(rows, labels.take(found)), keys)
        return decided
    known = len(vote.loss) if vote.loss else int(labels.max()) + 1

    def draw(rows: Array, counts: Array) -> None:
        _draw(leaders(counts, vote), rows, keys, decided)

    if labels.min() != REJECTED:
        _poll(index, labels, known, queries, vote, keys, draw)
        return decided
    _poll(index, labels, known + 1, queries, vote, keys, draw)  # the reject class has the last row
    return np.where(decided == known, REJECTED, decided)


def _poll(
    index: neighbours.Index,
    labels: Array,
    classes: int,
    queries: Array | None,
    vote: Vote,
    keys: Array | None,
    use: Callable[[Array, Array], object],
) -> None:
    """Call `use(query rows, their votes by class)` on batches that cover the queries."""
    k, steps = vote.k + (queries is None), np.array([vote.k])
    at_distance = index.counter(labels, classes)

    def plainly(rows: Array, found: Array) -> None:
        counts = np.zeros((1, classes, len(rows)), _counter(vote.k))
        _count(found, rows if queries is None else NO_ROWS, labels, steps, NO_ROWS, counts)
        use(rows, counts[0])

    def by_rank(rows: Array, found: Array) -> None:
        if keys is not None and queries is not None:
            apart = index.apart(queries.take(rows, axis=0), found)
            neighbours.ties.shuffle_equals(apart, keys.take(rows), found)
        use(rows, _weighted(found, labels, rank_weights, classes))

    def by_distance(rows: Array, found: Array) -> None:
        asked = index.given[rows] if queries is None else queries[rows]
        apart = index.apart(asked, found)
        weights = np.ones(apart.shape)
        if vote.weights == "distance":
            weights = closeness(np.sqrt(apart) if index.norm.power == 2 else apart)
        if found.shape[1] == k:
            counts = _weighted(found, labels, weights, classes)
        else:  # one more was found, to show where all the tied must be counted
            radius, edge = apart[:, :k].max(axis=1, keepdims=True), weights[:, k - 1].copy()
            tied = np.flatnonzero(apart[:, k] <= radius[:, 0])
            weights[:, k] = 0
            weights[tied] *= apart[tied] < radius[tied]
            counts = _weighted(found, labels, weights, classes)
            if len(tied):
                shell = at_distance(asked[tied], found[tied, 0], radius[tied, 0])
                counts[:, tied] += edge[tied] * shell.T
        if queries is None:
            counts[labels[rows], np.arange(len(rows))] -= 1
        use(rows, counts)

    if vote.by_rank:
        rank_weights = vote.rank_weights()[None]
        index.search(queries, k, by_rank, keys, ordered=True, width=classes)
    elif vote.all_tied:
        index.search(queries, min(k + 1, index.size), by_distance, ordered=True, width=classes)
    else:
        visit = plainly if vote.is_plain else by_distance
        index.search(queries, k, visit, keys, width=classes // 8)


def closeness(distances: Array) -> Array:
    """1/distance along each row; but points at distance 0 take all weight, as in scikit-learn."""
    with np.errstate(divide="ignore"):
        weights = 1 / distances
    if np.isinf(weights.max()):
        touching = np.flatnonzero(np.isinf(weights).any(axis=1))
        weights[touching] = np.isinf(weights[touching])
    return weights


def fresh_keys(n: int, rng: np.random.Generator) -> Array:
    return rng.bit_generator.random_raw(n)


def _counter(k: int) -> np.dtype[np.unsignedinteger]:
    return np.dtype(np.uint8 if k < 256 else np.uint32)


@bare_kernel
def _count(
    found: Array, selves: Array, labels: Array, ks: Array, places: Array, counts: Array
) -> None:
    """Query i's counts go to column places[i], or i. It leaves out the row selves[i], if any."""
    classes = counts.shape[1]
    for i in range(len(found)):
        own, at = found[i], np.uint32(places[i] if len(places) else i)
        if len(selves):  # by row, since it may have copies; if they crowd it out, the last goes
            for j in range(len(own) - 1):
                own[j] = own[-1] if own[j] == selves[i] else own[j]
        counted = ones = 0
        for slot, k in enumerate(ks):
            if classes == 2:  # a sum of labels is far cheaper than counts in memory
                for j in range(counted, k):
                    ones += labels[np.uint32(own[np.uint64(j)])] != 0
                counts[slot, 0, at], counts[slot, 1, at] = k - ones, ones
            else:
                for label in range(classes if slot else 0):
                    counts[slot, label, at] = counts[slot - 1, label, at]
                for j in range(counted, k):
                    counts[slot, labels[np.uint32(own[np.uint64(j)])], at] += 1
            counted = k


@kernel
def _weighted(found: Array, labels: Array, weights: Array, classes: int) -> Array:
    """`weights` has a row for each query, or one for all."""
    counts = np.zeros((classes, len(found)))
    for i in range(len(found)):
        own = weights[i if len(weights) > 1 else 0]
        for j in range(found.shape[1]):
            counts[labels[np.uint32(found[i, j])], i] += own[j]
    return counts


@bare_kernel
def _draw(leading: Array, rows: Array, keys: Array, decided: Array) -> None:
    """One of each query's leaders, by its key."""
    for i, row in enumerate(rows):
        tied, chosen = 0, REJECTED
        for label in range(len(leading)):
            tied, chosen = tied + leading[label, i], label if leading[label, i] else chosen
        luckiest = -1.0
        for label in range(len(leading) if tied > 1 else 0):
            luck = neighbours.ties.uniform(keys[row], -2 - label) if leading[label, i] else -1.0
            if luck > luckiest:
                chosen, luckiest = label, luck
        decided[row] = chosen
