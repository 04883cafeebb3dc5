"""Votes of very many neighbours. Given the ball out to neighbour k + 1, its k points are
independent, so their votes are multinomial in the classes' shares of the ball."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from montecarlo.claims.bench import Bench, queries_of
from montecarlo.claims.limit import informative_part
from montecarlo.claims.verdicts import LOCAL_TOLERANCE, Reading, Tolerance
from montecarlo.engines.estimate import Estimate
from montecarlo.engines.local.surroundings import Surroundings
from montecarlo.engines.unmet import RULE_OF_THREE
from montecarlo.language import power, tr
from theory import Array, Problem
from theory.distributions import Mixture

QUERIES = 4096
PROBES = 4  # points of the ball, on which its shares are measured


class Votes(NamedTuple):
    problem: Problem  # the part of it that was simulated
    weights: Array
    posterior: Array
    shares: Array  # of each query's votes by class, less what label noise adds
    decided: Array

    @property
    def excess(self) -> Estimate:
        """The error above the Bayes rule's."""
        right = self.posterior[np.arange(len(self.decided)), self.decided]
        return self.mean(self.posterior.max(axis=1) - right)

    def mean(self, regrets: Array) -> Estimate:
        """Of a loss from votes that stray. One that no query met is at most twice the stray."""
        found = Estimate.mean(self.weights * regrets)
        unmet = RULE_OF_THREE * np.mean(self.weights * 2 * self.stray) / len(regrets)
        return replace(found, se=max(found.se, float(unmet)))

    @property
    def stray(self) -> Array:
        """The furthest that a class's share of the votes is from its posterior."""
        return abs(self.shares - self.posterior).max(axis=1)


def votes_among(bench: Bench, problem: Problem, n: float, k: int, queries: int = QUERIES) -> Votes:
    """With n infinite, or where the local engine cannot go, votes follow the query's posterior."""
    problem = informative_part(problem) if isinstance(problem.law, Mixture) else problem
    rng = bench.rng("many votes", problem.digest, n, k)
    x, weights, eta = queries_of(problem, queries, rng)
    ball, reachable = eta, problem.dim == 1 or not problem.has_atoms
    if n < np.inf and reachable and isinstance(problem.law, Mixture):
        # The nearest few of n·few/k points fill the same ball as the nearest k of n.
        around, rows = Surroundings(problem.law, n * PROBES / k, x, rng), np.arange(queries)
        neighbours = around.neighbours(rows, PROBES)
        ball = np.mean([around.label_chances(x, neighbours.take(rows)) for _ in range(PROBES)], 0)
    ball = problem.observed(ball.clip(0) / ball.clip(0).sum(axis=1, keepdims=True))
    counts = rng.multinomial(k, ball)
    decided = np.argmax(counts + rng.random(ball.shape) / 2, axis=1)
    (right, wrong, *_) = problem.observed(np.eye(problem.classes)[0])
    return Votes(problem, weights, eta, (counts / k - wrong) / (right - wrong), decided)


def excess_of_very_many(bench: Bench, problem: Problem, effect: float = 0) -> Reading:
    """Over P*, to a fifth of the effect, which by default is what 1,000 votes leave."""
    k = 10**12
    last = votes_among(bench, problem, k**8, k)
    # A query's regret is its margin at most, and 0 unless the votes stray by half of that.
    margins = last.posterior.max(axis=1, keepdims=True) - last.posterior
    at_risk = np.max(margins * (margins <= 2 * last.stray[:, None]), axis=1)
    effect = effect or votes_among(bench, problem, np.inf, 1000).excess.value
    tolerance = Tolerance.of(effect, LOCAL_TOLERANCE).at(problem.bayes.value)
    name = tr("{problem}: excess over P*, k = {k}", problem=last.problem.name, k=power(k))
    return Reading(name, last.excess, tolerance, last.mean(at_risk))
