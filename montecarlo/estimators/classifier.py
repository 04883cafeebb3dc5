"""What every estimator shares: checked arrays, any labels, and scikit-learn's conventions."""

from dataclasses import dataclass, fields
from enum import Enum
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from montecarlo.rules.voting import REJECTED
from theory.basics import Array, InputError


class Decision(Enum):
    REJECT = "reject"


REJECT = Decision.REJECT  # equal to no label, not even to the string "reject"


@dataclass(eq=False)
class Classifier:
    """A subclass lists its parameters as fields, and works on classes numbered from 0."""

    rejects = False

    def _fit(self, x: Array, y: Array) -> None:
        raise NotImplementedError

    def _decide(self, x: Array) -> Array:
        raise NotImplementedError

    def fit(self, x: ArrayLike, y: ArrayLike) -> Self:
        """Train on points, one to a row (or a flat list, on the line), and their labels."""
        points, labels = _points(x), np.asarray(y)
        if labels.shape != (len(points),) or not len(points):
            raise InputError(f"need one label for each point: {len(points)} points, {labels.shape}")
        if len(missing := np.flatnonzero(labels != labels)):
            raise InputError(f"the label in row {missing[0]} is missing")
        try:
            self.classes_ = np.unique(labels)
        except TypeError:
            raise InputError("the labels must be all numbers or all text, none missing") from None
        self.n_features_in_ = points.shape[1]
        numbered = np.searchsorted(self.classes_, labels)
        self._fit(points, numbered.astype(np.int16 if len(self.classes_) < 2**15 else np.int32))
        return self

    def predict(self, x: ArrayLike) -> Array:
        """Each point's label; a rule that rejects gives an object array that may hold REJECT."""
        if not hasattr(self, "classes_"):
            raise InputError(f"call fit on this {type(self).__name__} before predict")
        points = _points(x)
        if points.shape[1] != self.n_features_in_:
            raise InputError(
                f"the points have {points.shape[1]} columns, not {self.n_features_in_}"
            )
        decided = self._decide(points)
        if not self.rejects:
            return self.classes_[decided]
        labels = self.classes_.astype(object)[decided]
        labels[decided == REJECTED] = REJECT
        return labels

    def score(self, x: ArrayLike, y: ArrayLike) -> float:
        """The share of all points that are labelled correctly."""
        return float(np.mean(self.predict(x) == np.asarray(y)))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **parameters: Any) -> Self:
        if unknown := parameters.keys() - self.get_params().keys():
            raise InputError(f"{type(self).__name__} has no parameter {min(unknown)!r}")
        vars(self).update(parameters)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())


def _points(x: ArrayLike) -> Array:
    try:
        points = np.asarray(x, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"the points must be a table of numbers: {error}") from None
    points = points[:, None] if points.ndim == 1 else points
    if points.ndim != 2 or not points.shape[1]:
        raise InputError(f"the points must be rows of a table, not of shape {points.shape}")
    if not np.isfinite(points).all():
        row = np.flatnonzero(~np.isfinite(points).all(axis=1))[0]
        raise InputError(f"row {row} has NaN or infinity")
    return points
