"""The model of every neighbour rule."""

import numpy as np

from montecarlo import neighbours
from montecarlo.limits import check_k
from montecarlo.rules.labels import REJECTED
from montecarlo.rules.rule import Model
from montecarlo.rules.vote import Vote
from montecarlo.rules.voting import decide, weigh
from theory import Array, InputError


class Stored(Model):
    """Points that vote. Each query breaks its own ties, by its coordinates and the seed."""

    seed = 0

    @property
    def labels(self) -> Array:
        return self._y

    def store(self, x: Array, y: Array, classes: int, vote: Vote) -> Stored:
        self._x, self._y, self._classes, self._vote = x, y, classes, vote
        self._index = neighbours.Index(x, metric=vote.metric) if len(x) else None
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
        votes = weigh(self._index, self._y, self._classes + 1, x, self._vote, self.keys(x))
        return ((votes[:-1] + votes[REJECTED] / self._classes) / votes.sum(axis=0)).T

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
