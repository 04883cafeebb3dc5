"""The k-nearest-neighbour rule."""

from collections.abc import Iterator, Sequence
from typing import Self

from numpy.random import Generator

import theory
from montecarlo import neighbours
from montecarlo.limits import check_k
from montecarlo.rules import voting
from montecarlo.rules.parameters import K
from montecarlo.rules.rule import Decisions, Rule, Samples, Vote
from theory import Array, Integral, Problem
from theory.finite import finite_rates
from theory.votes import majority

MOST_COUNTS = 2**27  # that one search keeps; a longer list of k takes several


class KNN(Rule):
    """The majority of the k nearest points."""

    name = "knn"
    shared = ("k", "quorum")

    k: K = 1

    @property
    def vote(self) -> Vote:
        return Vote(self.k)

    @property
    def engines(self) -> tuple[str, ...]:
        return "direct", "local"

    def check(self, n: int, classes: int) -> None:
        check_k(self.k, n or self.k)

    def train(self, x: Array, y: Array, classes: int, rng: Generator) -> voting.Stored:
        return voting.Stored().store(x.copy("K"), y, classes, self.vote)

    def decide_all(self, samples: Samples, variants: Sequence[Self]) -> Iterator[Decisions]:
        """One search serves every k and quorum."""
        (x, y), queries, classes = samples.labelled, samples.queries, samples.problem.classes
        index, counts = neighbours.Index(x, samples.count), dict[int, Array]()
        for i, rule in enumerate(variants):
            if rule.k not in counts:
                coming = list(dict.fromkeys(each.k for each in variants[i:]))
                ks = sorted(coming[: 1 + MOST_COUNTS // (classes * len(queries))])
                counts = dict(zip(ks, voting.count(index, y, classes, queries, ks), strict=True))
            yield Decisions(voting.leaders(counts[rule.k], rule.vote.quorum))

    def settled(self, eta: Array) -> Array:
        return majority(eta, self.k)

    def finite(self, problem: Problem, n: int) -> Integral:
        return finite_rates(
            problem, n, self.k, lambda shares, eta: self.rates(self.settled(shares), eta)
        )

    def bounds(self, problem: Problem, limit: float | None) -> dict[str, float]:
        bayes, classes, k = problem.bayes.value, problem.classes, self.k
        found = {"lower": bayes}
        if k <= 2 or classes == 2:
            found["upper"] = (
                theory.knn_bound(bayes, k) if k > 2 else theory.cover_hart(bayes, classes)
            )
        if limit is not None and classes == 2:
            found["root_k_bound"] = theory.root_k_bound(bayes, k)
        if limit is not None and k == 1:
            found["bayes_at_least"] = theory.cover_hart_inverse(limit, classes)
        return found
