"""What the neighbour rules share, and what those share that decide by one vote."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Literal, Self

import numpy as np
from numpy.random import Generator

from montecarlo import neighbours
from montecarlo.limits import check_k
from montecarlo.rules import voting
from montecarlo.rules.parameters import K, Parameter
from montecarlo.rules.rule import Decisions, Rule, Samples
from montecarlo.rules.stored import Stored
from montecarlo.rules.vote import Vote
from theory import Array, InputError, Integral, Problem
from theory.finite import finite_rates
from theory.integration import on_atoms

MOST_COUNTS = 2**27  # that one search keeps; a longer list of k takes several
Metric = Literal["euclidean", "manhattan", "chebyshev"]
Ties = Literal["random", "all"]


class Nearest(Rule):
    _: KW_ONLY
    metric: Annotated[Metric, Parameter("The distance.")] = "euclidean"
    ties: Annotated[Ties, Parameter("Which points at the k-th distance vote.")] = "random"

    @property
    def vote(self) -> Vote:
        """That of 1-NN."""
        return Vote(metric=self.metric, all_tied=self.ties == "all")


class Voting(Nearest):
    shared = ("k", "quorum")

    k: K = 1

    @property
    def engines(self) -> tuple[str, ...]:
        return "direct", "local"

    def check(self, n: int, classes: int) -> None:
        check_k(self.k, n or self.k)

    def train(self, x: Array, y: Array, classes: int, rng: Generator) -> Stored:
        return Stored().store(x.copy("K"), y, classes, self.vote)

    def decide_all(self, samples: Samples, variants: Sequence[Self]) -> Iterator[Decisions]:
        """One search serves every k and quorum of a plain vote, unless points may tie."""
        (x, y), queries, problem = samples.labelled, samples.queries, samples.problem
        index, classes = neighbours.Index(x, samples.count, metric=self.metric), problem.classes
        # Without keys, all queries at an atom would share neighbours, and be as noisy as one.
        keys = (
            voting.fresh_keys(len(queries), samples.stream("ties")) if problem.has_atoms else None
        )
        counts: dict[int, Array] = {}
        for i, rule in enumerate(variants):
            vote = rule.vote.on(problem.dim, samples.n, problem.loss)
            if rule.k not in counts and (problem.has_atoms or not vote.is_plain):
                counts = {rule.k: voting.weigh(index, y, classes, queries, vote, keys)}
            elif rule.k not in counts:
                coming = list(dict.fromkeys(each.k for each in variants[i:]))
                ks = sorted(coming[: 1 + MOST_COUNTS // (classes * len(queries))])
                counts = dict(zip(ks, voting.count(index, y, classes, queries, ks), strict=True))
            if vote.quorum and counts[rule.k].dtype != float:
                yield Decisions(counts[rule.k], quorum=vote.quorum)
            else:
                yield Decisions(voting.leaders(counts[rule.k], vote))

    def of_all(self, eta: Array, problem: Problem) -> Array:
        """The decisions when so many vote that their shares are eta."""
        raise NotImplementedError

    def limit(self, problem: Problem) -> Integral | None:
        found = super().limit(problem)
        if not (found and problem.has_atoms and self.ties == "all"):
            return found

        def change(_: Array, eta: Array) -> Array:
            everyone = self.rates(self.of_all(problem.observed(eta), problem), eta, problem)
            return everyone - self.formula(eta, problem)

        return Integral(
            np.maximum(found.value + on_atoms(problem.mixture, change), 0), found.accuracy
        )

    def finite(self, problem: Problem, n: int) -> Integral:
        vote = self.vote
        if vote.weights != "uniform" or (vote.all_tied and problem.has_atoms):
            raise InputError("weights and ties=all have no exact value at finite n; run a sweep")
        if problem.dim > 1 and vote.metric != "euclidean":
            raise InputError("off the line, only Euclid's distance has an exact value at finite n")
        return finite_rates(
            problem,
            n,
            self.k,
            lambda shares, eta: self.rates(self.settled(shares, problem), eta, problem),
        )
