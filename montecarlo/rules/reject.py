"""The (k, k′) rule."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Self

from montecarlo.rules.knn import KNN
from montecarlo.rules.parameters import Quorum
from montecarlo.rules.rule import Vote
from theory import Array, Problem
from theory.rejecting import check_quorum, reaches_quorum


class Reject(KNN):
    """The (k, k′) rule: a class with a quorum of the k votes, or a reject."""

    name = "reject"
    rejects = True

    quorum: Quorum = None

    @property
    def vote(self) -> Vote:
        return super().vote._replace(quorum=self.quorum or 0)

    def check(self, n: int, classes: int) -> None:
        super().check(n, classes)
        check_quorum(self.k, self.vote.quorum)

    def settled(self, eta: Array) -> Array:
        return reaches_quorum(eta, self.k, self.vote.quorum)

    def formulas(self, eta: Array, variants: Sequence[Self]) -> Iterator[Array]:
        """One binomial serves all the quorums of a k."""
        for k, alike in groupby(variants, lambda rule: rule.k):
            yield from self.rates(reaches_quorum(eta, k, [rule.vote.quorum for rule in alike]), eta)

    def bounds(self, problem: Problem, limit: float | None) -> dict[str, float]:
        return {}
