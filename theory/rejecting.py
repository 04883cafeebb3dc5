"""Section 5.4: rules that may reject.

Each `*_rates` function gives, along a last axis, the chance of an error and of a reject.
"""

from math import comb

import numpy as np
from numpy.typing import ArrayLike

from theory.basics import Array, InputError, Integral
from theory.nearest import bayes_error, error_of
from theory.problems.problem import Problem
from theory.votes import as_posteriors, binomial_tail


def check_quorum(k: int, quorum: ArrayLike) -> None:
    if not all(k / 2 < each <= k for each in np.ravel(quorum)):
        raise InputError(f"quorum {quorum!s} must be more than k/2 and at most k, for k = {k}")


def reaches_quorum(eta: Array, k: int, quorum: ArrayLike) -> Array:
    """g_i = Pr[Bin(k, η_i) ≥ k′]: the chance that the (k, k′) rule decides class i."""
    check_quorum(k, quorum)
    return binomial_tail(k, quorum, eta)


def rates_of(decision: Array, eta: Array) -> Array:
    """The rates of a rule that decides class i with probability g_i, and otherwise rejects."""
    return np.stack([error_of(decision, eta), np.maximum(1 - decision.sum(axis=-1), 0)], axis=-1)


def reject_rates(eta: ArrayLike, k: int, quorum: ArrayLike) -> Array:
    """The limit of the (k, k′) rule: error Σ g_i (1 − η_i), reject rate g_0 = 1 − Σ g_i.

    Several quorums give a new first axis.
    """
    eta = as_posteriors(eta)
    return rates_of(reaches_quorum(eta, k, quorum), eta)


def rates_by_quorum(votes: Array, eta: Array, k: int) -> Array:
    """Both rates at each quorum in turn, when votes fall with the chances `votes`."""
    return np.hstack(list(rates_of(reaches_quorum(votes, k, quorums(k)), eta)))


def limits_by_quorum(problem: Problem, k: int) -> Array:
    """The limiting error and reject rate, in a row for each quorum."""
    found = problem.expect(lambda eta: rates_by_quorum(problem.observed(eta), eta, k))
    return found.value.reshape(-1, 2)


def quorums(k: int) -> range:
    return range(k // 2 + 1, k + 1)


def edit_reject_decisions(eta: Array, k: int, quorum: int) -> Array:
    """1-NN after independent (k, k′) judges: with S = g_0 + Σ η_i g_i, it says i at η_i g_i/S."""
    g = reaches_quorum(eta, k, quorum)
    return eta * g / (1 - error_of(g, eta))[..., None]


def edit_reject_rates(eta: ArrayLike, k: int, quorum: int) -> Array:
    """The limit of 1-NN after independent (k, k′) judges."""
    eta = as_posteriors(eta)
    return rates_of(edit_reject_decisions(eta, k, quorum), eta)


def devijver_rates(eta: ArrayLike, m: int) -> Array:
    """The (2m, m + 1) rule with two classes: Σ C(2j − 2, j − 1)(pq)^j/j, and C(2m, m)(pq)^m."""
    pq = np.prod(as_posteriors(eta), axis=-1)
    error = sum(comb(2 * j - 2, j - 1) / j * pq**j for j in range(1, m + 1))
    return np.stack([error, comb(2 * m, m) * pq**m], axis=-1)


def chow_rates(eta: ArrayLike, t: float) -> Array:
    """Chow's rule, which rejects where r > t and is otherwise the Bayes rule."""
    r = bayes_error(eta)
    return np.stack([np.where(r > t, 0, r), r > t], axis=-1)


def risk(error: ArrayLike, reject: ArrayLike, cost: float) -> Array:
    """The expected loss when an error costs 1 and a reject `cost`."""
    return np.asarray(error) + cost * np.asarray(reject)


def chow_risk(eta: ArrayLike, cost: ArrayLike) -> Array:
    """min(r, cost): the least risk of any rule, which Chow's rule attains at t = cost."""
    return np.minimum.outer(bayes_error(eta), cost)


def chow_point(problem: Problem, t: float) -> Integral:
    """The error and reject rate of Chow's rule on a problem."""
    # The bend in r leads the quadrature to a reject band, however narrow it is.
    rates = problem.expect(lambda eta: np.c_[chow_rates(eta, t), bayes_error(eta)])
    return Integral(rates.value[:2], rates.accuracy)


class ChowCurve:
    """The least error of any rule at each reject rate, randomising where r has an atom.

    No rule's risk is below Chow's, so error ≥ E[min(r, t)] − t · reject for every t, with equality
    at the t that rejects this share. The curve is the upper envelope of these lines.
    """

    def __init__(self, problem: Problem, lines: int = 65) -> None:
        self._problem = problem
        self.costs = np.linspace(0, 1 - 1 / problem.classes, lines)
        self.risks = problem.expect(chow_risk, self.costs).value

    def error(self, reject: ArrayLike) -> Array:
        """The curve at these reject rates, from below."""
        return np.max(self.risks - np.multiply.outer(reject, self.costs), axis=-1)

    def reject(self, error: float) -> float:
        """The fewest rejects with which any rule errs this little."""
        costs, risks = self.costs, self.risks
        for _ in range(2):  # twice, close in on the line that is tangent there
            best = int(np.argmax((risks[1:] - error) / costs[1:])) + 1
            costs = np.linspace(costs[best - 1], costs[min(best + 1, len(costs) - 1)], 17)
            risks = self._problem.expect(chow_risk, costs).value
        return float(max(np.max((risks[1:] - error) / costs[1:]), 0))
