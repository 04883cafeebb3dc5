"""What the neighbour rules' estimators add. Editors are also imbalanced-learn's samplers."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import _safe_indexing

from montecarlo.estimators.classifier import Classifier, as_input_errors
from montecarlo.limits import cores, whole
from montecarlo.rules.labels import REJECTED
from theory import Array, machine


class Nearest(Classifier):
    _: KW_ONLY
    seed: int = 0
    jobs: int | None = None

    def _fit(self, x: Array, y: Array, seed: int = 0) -> None:
        with machine.using(cores(self.jobs)):
            super()._fit(x, y, seed := whole("seed", self.seed))
        self._model.seed = seed

    def _decide(self, x: Array) -> Array:
        with machine.using(cores(self.jobs)):
            return self._model.decide(x)

    def predict_proba(self, X: ArrayLike) -> Array:
        """Each class's share of the votes. A stored point of the reject class votes for all."""
        x = self._queries(X)
        with machine.using(cores(self.jobs)):
            shares = self._model.shares(x)
        # The winner of a tied vote leads by the last digit, so that argmax agrees with `predict`.
        tied = np.flatnonzero(np.sum(shares == shares.max(axis=1, keepdims=True), axis=1) > 1)
        decided = self._decide(x)[tied] if len(tied) else tied
        winners = tied[decided != REJECTED], decided[decided != REJECTED]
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
        k = None if n_neighbors is None else whole("k", n_neighbors)
        with machine.using(cores(self.jobs)):
            stored, distances = self._model.nearest(None if X is None else self._queries(X), k)
        rows = self.survivors_[stored] if hasattr(self, "survivors_") else stored.astype(np.intp)
        return (distances, rows) if return_distance else rows


class Editor(Nearest):
    def _fit(self, x: Array, y: Array, seed: int = 0) -> None:
        super()._fit(x, y)
        labels = self._model.labels
        lost = self.classes_[np.bincount(labels[labels >= 0], minlength=len(self.classes_)) == 0]
        if not len(labels):
            self.stopped_ = "no survivors"
        elif len(lost):
            self.stopped_ += f"; removed the whole of class {', '.join(map(str, lost))}"

    def fit_resample(self, X: ArrayLike, y: ArrayLike) -> tuple[Any, Any]:
        """Fit, and give the survivors and their labels, in the containers that they came in."""
        self.fit(X, y)
        points, labels = (_safe_indexing(given, self.survivors_) for given in (X, y))
        return points, self._names[self._model.labels] if self.rejects else labels
