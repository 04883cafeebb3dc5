"""What the linear rules' estimators add."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from montecarlo.estimators.classifier import Classifier
from theory import Array, InputError


class Linear(Classifier):
    def _fit(self, x: Array, y: Array, seed: int = 0) -> None:
        if self.binary and (classes := len(self.classes_)) > 2:
            raise InputError(
                f"Only binary classification is supported. {type(self).__name__} is for two"
                f" classes, not {classes}."
            )
        super()._fit(x, y)

    def _decide(self, x: Array) -> Array:
        return np.minimum(super()._decide(x), len(self.classes_) - 1)

    def decision_function(self, X: ArrayLike) -> Array:
        """Each class's discriminant; with two, one score that is positive for the second."""
        scores = self._queries(X) @ self.weights_[..., 1:].T + self.weights_[..., 0]
        return scores if self.weights_.ndim == 2 else -scores

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = not self.binary
        return tags
