"""The rule that knows the posterior."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from montecarlo.rules.rule import Decisions, Rule, Samples, marked
from theory import Array, Integral, Problem


class Bayes(Rule):
    """The optimal rule."""

    name = "bayes"
    trains = False

    def decide_all(self, samples: Samples, variants: Sequence[Self]) -> Iterable[Decisions]:
        return [Decisions(marked(samples.posterior.argmax(axis=1), samples.problem.classes))]

    def settled(self, eta: Array) -> Array:
        return eta.argmax(axis=-1)[..., None] == np.arange(eta.shape[-1])

    def limit(self, problem: Problem) -> Integral:
        return problem.bayes

    def finite(self, problem: Problem, n: int) -> Integral:
        return problem.bayes
