"""The linear rules.

After `fit`, `weights_` is a = (w₀, w), and a·(1, x) > 0 decides the first of `classes_`. With more
than two classes, Fisher's has a row for each, and the largest decides.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from montecarlo.estimators.classifier import Classifier
from montecarlo.rules import fewest_errors, linear
from montecarlo.rules.perceptron import perceptron
from theory.basics import Array, InputError
from theory.linear import decide


class _Linear(Classifier):
    weights_: Array

    def _decide(self, x: Array) -> Array:
        return np.minimum(decide(self.weights_, x), len(self.classes_) - 1)

    def decision_function(self, X: ArrayLike) -> Array:
        """Each class's discriminant; with two, one score that is positive for the second."""
        scores = self._queries(X) @ self.weights_[..., 1:].T + self.weights_[..., 0]
        return scores if self.weights_.ndim == 2 else -scores


class _Binary(_Linear):
    def _check_classes(self) -> None:
        if (classes := len(self.classes_)) > 2:
            raise InputError(
                f"Only binary classification is supported. {type(self).__name__} is for two"
                f" classes, not {classes}."
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


@dataclass(eq=False, repr=False)
class Fisher(_Linear):
    """w = S_w⁻¹(m₁ − m₂), with the threshold `prior`, `midpoint` or `mean`."""

    threshold: str = "prior"

    def _fit(self, x: Array, y: Array) -> None:
        (machine,) = linear.fisher(x[None], y[None], len(self.classes_), self.threshold)
        self.weights_ = machine[0] - machine[1] if len(machine) == 2 else machine


@dataclass(eq=False, repr=False)
class LeastSquares(_Binary):
    """The least-squares solution of Ya = b, for a margin b: one number, or one for each point."""

    b: ArrayLike = 1.0

    def _fit(self, x: Array, y: Array) -> None:
        self._check_classes()
        b = np.asarray(self.b, float)
        if b.shape not in [(), y.shape] or not ((b > 0) & (b < np.inf)).all():
            raise InputError(f"b must be a positive number, or one for each of the {len(y)} points")
        (self.weights_,) = linear.least_squares(x[None], y[None], b)


@dataclass(eq=False, repr=False)
class Perceptron(_Binary):
    """One point at a time in the order given, or in batches; pass t steps by step / t^decay.

    After `fit`: `updates_`, `converged_`, and `trace_`, the weights after each of the first
    `trace` updates.
    """

    passes: int = 1000
    batch: bool = False
    step: float = 1.0
    decay: float = 0.0
    trace: int = 10_000

    def _fit(self, x: Array, y: Array) -> None:
        self._check_classes()
        training = perceptron(x[None], y[None], **self.get_params())
        self.weights_, self.trace_ = training.weights[0], training.trace
        self.updates_, self.converged_ = int(training.updates[0]), bool(training.converged[0])


@dataclass(eq=False, repr=False)
class FewestErrors(_Binary):
    """The rule with the fewest training errors; `method_` is "exact", or names the heuristic."""

    def _fit(self, x: Array, y: Array) -> None:
        self._check_classes()
        self.weights_ = fewest_errors.fewest_errors(x, y)
        self.method_ = fewest_errors.method(*x.shape)
