"""What the linear rules share. They train on a stack of samples: x is (sample, point, axis)."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from montecarlo.rules.rule import Decisions, Model, Rule, Samples
from theory import Array, Integral, Problem
from theory.linear import check_two_classes, decide, linear_error


class Hyperplane(Model):
    weights: Array

    def decide(self, x: Array) -> Array:
        return decide(self.weights, x)


class Linear(Rule):
    """After training, `weights` is a = (w₀, w), and a·(1, x) > 0 decides the first class. A machine
    has a row for each class, and the largest decides."""

    linear = True
    binary = True

    def train_all(self, x: Array, y: Array, classes: int) -> dict[str, Any]:
        """The `weights` and whatever else is found, each with a value for every sample."""
        raise NotImplementedError

    def population(self, problem: Problem) -> Array | None:
        """The weights that it tends to."""

    def check(self, n: int, classes: int) -> None:
        if self.binary:
            check_two_classes(classes, self.name)

    def train(self, x: Array, y: Array, classes: int, rng: Generator) -> Hyperplane:
        found = {name: v[0] for name, v in self.train_all(x[None], y[None], classes).items()}
        return Hyperplane(**{k: v if np.ndim(v) else np.array(v).item() for k, v in found.items()})

    def decide_all(self, samples: Samples, variants: Sequence[Self]) -> Iterable[Decisions]:
        x, y = map(samples.stacked, samples.labelled)
        found = self.train_all(x, y, samples.problem.classes)
        if (weights := found["weights"]).ndim == 2:
            one_class = y.min(axis=1) == y.max(axis=1)
            weights[one_class] = 0
            weights[one_class, 0] = 1 - 2 * y[one_class, 0]
        return [Decisions(weights, {name: found[name] for name in self.measures})]

    def limit(self, problem: Problem) -> Integral | None:
        if (weights := self.population(problem)) is None:
            return None
        error = linear_error(problem, weights)
        if problem.loss is None:
            return error
        risk = linear_error(problem, weights, problem.loss)
        return Integral(np.array([error.value, risk.value]), max(error.accuracy, risk.accuracy))


def from_first_point(x: Array) -> tuple[Array, Array]:
    """Offsets from a point of the sample, axis by axis: a constant column is then exactly 0."""
    return x[:, 0], np.subtract(x.mT, x[:, 0, :, None], order="C")
