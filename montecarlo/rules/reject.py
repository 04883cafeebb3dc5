"""The (k, k′) rule."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Self

import numpy as np

from montecarlo.rules.nearest import Voting
from montecarlo.rules.parameters import Quorum
from montecarlo.rules.vote import Vote
from theory import Array, Problem
from theory.rejecting import check_quorum, reaches_quorum


class Reject(Voting):
    """The (k, k′) rule: a class with a quorum of the k votes, or a reject."""

    name = "reject"
    rejects = True

    quorum: Quorum = None

    @property
    def vote(self) -> Vote:
        return super().vote._replace(k=self.k, quorum=self.quorum or 0)

    def check(self, n: int, classes: int) -> None:
        super().check(n, classes)
        check_quorum(self.k, self.vote.quorum)

    def settled(self, eta: Array, problem: Problem) -> Array:
        return reaches_quorum(eta, self.k, self.vote.quorum)

    def formulas(self, eta: Array, problem: Problem, variants: Sequence[Self]) -> Iterator[Array]:
        """One binomial serves all the quorums of a k."""
        for k, alike in groupby(variants, lambda rule: rule.k):
            quorums = [rule.quorum or 0 for rule in alike]
            yield from self.rates(reaches_quorum(problem.observed(eta), k, quorums), eta, problem)

    def of_all(self, eta: Array, problem: Problem) -> Array:
        """A share that is just the quorum's reaches it half the time, unless it is 1."""
        lead = np.round(eta - self.vote.quorum / self.k, 12)
        return np.where(eta < 1, (1 + np.sign(lead)) / 2, 1)
