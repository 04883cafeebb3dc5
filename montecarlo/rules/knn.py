"""The k-nearest-neighbour rule."""

from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal, Self

from numpy.random import Generator
from numpy.typing import ArrayLike

import theory
from montecarlo.rules.nearest import Voting
from montecarlo.rules.parameters import Parameter
from montecarlo.rules.stored import Stored
from montecarlo.rules.vote import NAMED_WEIGHTS, Vote, bagged_voters, weights_text
from theory import Array, InputError, Problem
from theory.losses import Loss, checked_loss, least_risk
from theory.weights import Runs, accuracy, decisions, is_known

WEIGHTS = Parameter(
    "uniform, distance, samworth, bagged, or by rank as 3/2/1.", convert=weights_text
)
DECIDE = Parameter("The class with most votes, or with the least risk by them.")
RUNS = 256  # of ranks, over which a formula holds weights constant; this moves it by about 1e-5/k


class KNN(Voting):
    """The majority of the k nearest points."""

    name = "knn"

    _: KW_ONLY
    weights: Annotated[str | ArrayLike, WEIGHTS] = "uniform"
    decide: Annotated[Literal["majority", "risk"], DECIDE] = "majority"
    loss: Annotated[ArrayLike | None, Parameter("In a sweep, the problem's.", swept=False)] = None

    @classmethod
    def of(cls, **values: Any) -> Self:
        """Listed weights tell k."""
        text = weights_text(values.get("weights", "uniform"))
        if text not in NAMED_WEIGHTS and values.get("k", 1) == 1:
            values["k"] = text.count("/") + 1
        return super().of(**values)

    @property
    def vote(self) -> Vote:
        k = bagged_voters(self.k) if self.weights == "bagged" else self.k
        weights, by_risk = str(self.weights), self.decide == "risk"
        return super().vote._replace(k=k, weights=weights, width=self.k, by_risk=by_risk)

    def check(self, n: int, classes: int) -> None:
        super().check(n, classes)
        if (text := str(self.weights)) not in NAMED_WEIGHTS and text.count("/") + 1 != self.k:
            raise InputError(f"there are {text.count('/') + 1} weights, but k = {self.k}")
        if self.ties == "all" and self.vote.by_rank:
            raise InputError("tied points have no ranks to be weighted by: use ties=random")

    def train(self, x: Array, y: Array, classes: int, rng: Generator) -> Stored:
        loss = None if self.loss is None else checked_loss(self.loss, classes)
        if (loss is None) == (self.decide == "risk"):
            raise InputError('give decide="risk" and a loss together')
        return Stored().store(x.copy("K"), y, classes, self.vote.on(x.shape[1], len(y), loss))

    def _terms(self, problem: Problem) -> tuple[Runs, Loss | None]:
        vote = self.vote.on(problem.dim, 0, problem.loss)
        return vote.runs(RUNS), vote.loss

    def settled(self, eta: Array, problem: Problem) -> Array:
        return decisions(eta, *self._terms(problem))

    def has_formula(self, problem: Problem) -> bool:
        runs, loss = self._terms(problem)
        random_weights = self.weights == "distance" and self.k > 1
        return not random_weights and is_known(runs, problem.classes, loss)

    def formula_accuracy(self, problem: Problem) -> float:
        return accuracy(self._terms(problem)[0])

    def of_all(self, eta: Array, problem: Problem) -> Array:
        return least_risk(eta, self._terms(problem)[1])

    def bounds(self, problem: Problem, limit: float | None) -> dict[str, float]:
        bayes, classes, k = problem.bayes.value, problem.classes, self.k
        found = {"lower": bayes}
        if self.weights != "uniform" or problem.label_noise or self._terms(problem)[1]:
            return found
        if k <= 2:
            found["upper"] = theory.cover_hart(bayes, classes)
        elif classes == 2:
            found["upper"] = theory.knn_bound(bayes, k)
        if limit is not None and classes == 2:
            found["root_k_bound"] = theory.root_k_bound(bayes, k)
        if limit is not None and k == 1:
            found["bayes_at_least"] = theory.cover_hart_inverse(limit, classes)
        return found
