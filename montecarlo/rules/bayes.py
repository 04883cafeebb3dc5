"""The rule that knows the posterior."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from montecarlo.rules.rule import Decisions, Rule, Samples
from theory import Array, Integral, Problem


class Bayes(Rule):
    """The optimal rule: of least error, or with a loss of least risk."""

    name = "bayes"
    trains = False

    def decide_all(self, samples: Samples, variants: Sequence[Self]) -> Iterable[Decisions]:
        return [Decisions(self.settled(samples.posterior, samples.problem).T)]

    def settled(self, eta: Array, problem: Problem) -> Array:
        costs = eta @ np.array(problem.loss) if problem.loss else -eta
        return costs.argmin(axis=-1)[..., None] == np.arange(problem.classes)

    def formula(self, eta: Array, problem: Problem) -> Array:
        """No label noise can mislead it."""
        return self.rates(self.settled(eta, problem), eta, problem)

    def limit(self, problem: Problem) -> Integral:
        return problem.expect(self.formula, problem) if problem.loss else problem.bayes

    def finite(self, problem: Problem, n: int) -> Integral:
        return self.limit(problem)
