"""The vote among a point's neighbours: they are counted by class, and the leaders win."""

from collections.abc import Sequence

import numpy as np

from montecarlo import neighbours
from montecarlo.limits import check_k
from montecarlo.neighbours.jit import bare_kernel
from montecarlo.rules.labels import REJECTED
from montecarlo.rules.rule import Model, Vote
from theory import Array, InputError

NO_ROWS = np.empty(0, np.int32)


def leaders(counts: Array, quorum: int = 0) -> Array:
    """Which classes have most votes, if that is a quorum. `counts` has a row for each class."""
    return counts >= quorum if quorum else counts == counts.max(axis=0)  # a quorum is over half


def count(
    index: "neighbours.Index",
    labels: Array,
    classes: int,
    queries: Array,
    ks: Sequence[int],
    keys: Array | None = None,
) -> Array:
    """For each of the rising ks, each class's votes at each query, from one search."""
    counts, steps = np.zeros((len(ks), classes, len(queries)), _counter(ks[-1])), np.array(ks)

    def visit(rows: Array, found: Array) -> None:
        _count(found, NO_ROWS, labels, steps, rows, counts)

    index.search(queries, ks[-1], visit, keys, ordered=len(ks) > 1)
    return counts


def decide(
    index: "neighbours.Index", labels: Array, queries: Array | None, vote: Vote, keys: Array
) -> Array:
    """Each query's class, or REJECTED. Its key breaks its ties, of distance and of votes.

    With no queries, each indexed point is judged by all the others.
    """
    decided, classes = np.empty(len(keys), labels.dtype), int(labels.max()) + 1
    found_each, steps = vote.k + (queries is None), np.array([vote.k])

    def visit(rows: Array, found: Array) -> None:
        if found_each == 1:
            decided[rows] = labels.take(found[:, 0])
            return
        counts = np.zeros((1, classes, len(rows)), _counter(vote.k))
        _count(found, rows if queries is None else NO_ROWS, labels, steps, NO_ROWS, counts)
        _draw(leaders(counts[0], vote.quorum), rows, keys, decided)

    index.search(queries, found_each, visit, keys, width=classes // 8 if found_each > 1 else 0)
    return decided


def fresh_keys(n: int, rng: np.random.Generator) -> Array:
    return rng.bit_generator.random_raw(n)


class Stored(Model):
    """Points that vote. Each query breaks its own ties, by its coordinates and the seed."""

    seed = 0

    @property
    def labels(self) -> Array:
        return self._y

    def store(self, x: Array, y: Array, classes: int, vote: Vote) -> "Stored":
        self._x, self._y, self._classes, self._vote = x, y, classes, vote
        self._index = neighbours.Index(x) if len(x) else None
        return self

    def keys(self, x: Array) -> Array:
        return neighbours.ties.keys_of(np.require(x, requirements=["C", "W"]), self.seed)

    def decide(self, x: Array, keys: Array | None = None) -> Array:
        keys = self.keys(x) if keys is None else keys
        if self._index is None:
            return (neighbours.ties.uniforms(keys) * self._classes).astype(int)
        return decide(self._index, self._y, x, self._vote, keys)

    def shares(self, x: Array) -> Array:
        """Each class's share of the votes. A point of the reject class votes for all."""
        if self._index is None:
            return np.full((len(x), self._classes), 1 / self._classes)
        (votes,) = count(self._index, self._y, self._classes + 1, x, [self._vote.k], self.keys(x))
        return (votes[:-1] + votes[REJECTED] / self._classes).T / self._vote.k

    def nearest(self, x: Array | None, k: int | None) -> tuple[Array, Array]:
        """The nearest stored rows and their distances. With no points, each one's others."""
        if self._index is None:
            raise InputError("there are no neighbours, since no point survived")
        check_k(k := k or self._vote.k, len(self._x) - (x is None))
        if x is not None:
            return self._index.query(x, k, self.keys(x))
        rows, distances = self._index.query(self._x, k + 1, self.keys(self._x))
        own = rows == np.arange(len(rows))[:, None]
        own[~own.any(axis=1), -1] = True  # where its copies crowd it out
        return rows[~own].reshape(-1, k), distances[~own].reshape(-1, k)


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
