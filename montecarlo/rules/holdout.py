"""Editing by a reference set."""

from typing import Annotated

from montecarlo.rules.judging import Judged
from montecarlo.rules.parameters import RATIO, K, Rounds
from theory import Problem, worst_edited_ratio


class Holdout(Judged):
    """Each round edits one part by the other; ratio inf gives each point fresh judges."""

    name = "holdout"

    k: K = 1
    m: Rounds = 1
    ratio: Annotated[float, RATIO] = 1.0

    def bounds(self, problem: Problem, limit: float | None) -> dict[str, float]:
        bayes = problem.bayes.value
        if problem.classes > 2 or problem.label_noise:
            return {"lower": bayes}
        return {"lower": bayes, "upper": bayes * worst_edited_ratio(self.k, self.vote.rounds)}
