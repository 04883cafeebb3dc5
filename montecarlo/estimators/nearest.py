"""The voting rules. Each query breaks its own ties, by the seed."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike

from montecarlo.estimators.classifier import Classifier, as_input_errors
from montecarlo.limits import check_k, cores, whole
from montecarlo.neighbours import Index
from montecarlo.neighbours.ties import keys_of, uniforms
from montecarlo.rules.voting import REJECTED, vote
from theory.basics import Array, InputError
from theory.rejecting import check_quorum


@dataclass(eq=False, repr=False)
class Nearest(Classifier):
    """A vote among stored points."""

    _: KW_ONLY
    seed: int = 0
    jobs: int | None = None

    def _store(self, x: Array, y: Array, k: int = 1, quorum: int = 0) -> None:
        self._x, self._labels, self._k, self._quorum = x, y, k, quorum
        self._index = Index(x) if len(x) else None

    def _keys(self, x: Array) -> Array:
        return keys_of(np.require(x, requirements=["C", "W"]), whole("seed", self.seed))

    def _decide(self, x: Array, shares: Array | None = None) -> Array:
        if self._index is None:
            return (uniforms(self._keys(x)) * len(self.classes_)).astype(int)
        keys, jobs = self._keys(x), cores(self.jobs)
        return vote(self._index, self._labels, x, self._k, keys, self._quorum, jobs, shares)

    def predict_proba(self, X: ArrayLike) -> Array:
        """Each class's share of the votes. A stored point of the reject class votes for all."""
        x, classes = self._queries(X), len(self.classes_)
        shares = np.zeros((len(x), classes + 1))
        decided = self._decide(x, shares)
        shares[~shares.any(axis=1), REJECTED] = 1
        shares = shares[:, :-1] + shares[:, -1:] / classes
        # The winner of a tied vote leads by the last digit, so that argmax agrees with `predict`.
        tied = np.sum(shares == shares.max(axis=1, keepdims=True), axis=1) > 1
        winners = (rows := np.flatnonzero(tied & (decided != REJECTED))), decided[rows]
        shares[winners] = np.nextafter(shares[winners], 1)
        return shares

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> tuple[Array, Array] | Array:
        """The distances to each point's nearest stored points, and their rows in the sample.

        With no points, each stored one is asked for its nearest others.
        """
        with as_input_errors():
            self._check_fitted()
        x = self._x if X is None else self._queries(X)
        k = self._k if n_neighbors is None else whole("k", n_neighbors)
        if self._index is None:
            raise InputError("there are no neighbours, since no point survived")
        check_k(k, len(self._x) - (X is None))
        found = self._index.nearest(x, k + (X is None), cores(self.jobs), self._keys(x))
        if X is None:  # by row, since it may have copies; and if they crowd it out, drop the last
            own = found == np.arange(len(x))[:, None]
            own[~own.any(axis=1), -1] = True
            found = found[~own].reshape(-1, k)
        rows = self._rows_in_sample(found)
        return (self._index.distances(x, found), rows) if return_distance else rows

    def _rows_in_sample(self, stored: Array) -> Array:
        return stored.astype(np.intp)


@dataclass(eq=False, repr=False)
class KNN(Nearest):
    """The majority of the k nearest points."""

    k: int = 1

    def _fit(self, x: Array, y: Array) -> None:
        check_k(k := whole("k", self.k), len(y))
        self._store(x.copy("K"), y, k)


@dataclass(eq=False, repr=False)
class Reject(KNN):
    """The (k, k′) rule: the class with at least `quorum` (by default all) of k votes, or REJECT."""

    quorum: int | None = None
    rejects = True

    def _fit(self, x: Array, y: Array) -> None:
        super()._fit(x, y)
        self._quorum = checked_quorum(self.k, self.quorum)


def checked_quorum(k: int, quorum: int | None) -> int:
    check_quorum(k, quorum := k if quorum is None else whole("quorum", quorum))
    return int(quorum)
