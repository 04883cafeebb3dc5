"""Bounds, taken from the problem, on rare events that are not drawn on purpose.

The spread of a run's units cannot show an event that the run never met. Each bound here is what
such events add on average, and so is 0 where the problem has none.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from montecarlo.engines import starvation
from montecarlo.engines.cell import Cell
from montecarlo.engines.starvation import Shortage, fewer_than
from montecarlo.rules.rule import Rule
from theory import Array, Problem
from theory.distributions import Axis, Mixture
from theory.distributions.proposal import for_queries
from theory.nearest import bayes_error

# An event that n units never met may still have a chance of 3/n, since e⁻³ is 5%. In a 95%
# interval that is 3/1.96 standard errors of 1/n.
RULE_OF_THREE = 3 / 1.96


class Unmet(NamedTuple):
    """What a run's standard errors must allow for."""

    samples: float = 0.0  # from rare samples, for every rate
    regret: float = 0.0  # the least standard error of errors that the Bayes rule would not make
    reject: float = 0.0  # and of the reject rate


def rare_samples(cell: Cell, units: float, grain: float, drawn: Sequence[Shortage] = ()) -> float:
    """From starved groups and from empty gaps. One event at a query moves a unit by `grain`."""
    mixture, needs = cell.problem.law, starvation.needs(cell)
    if not isinstance(mixture, Mixture):  # a sampler tells nothing of where its errors lie
        return RULE_OF_THREE * grain / units
    if not needs:
        return 0.0
    starved = [_starved(cell, mixture, needed, units, drawn) for needed in needs]
    across = _across_gaps(mixture, cell.rule.fewest_judges(cell.n), max(needs))
    if mixture.has_atoms:  # each is a group of its own, which a sample may lack
        masses = mixture.atoms[1].sum(axis=0)
        chances = fewer_than(max(needs), cell.rule.fewest_judges(cell.n), masses)
        lacking = np.linalg.norm(masses * np.minimum(chances, RULE_OF_THREE / units))
        starved = [each + float(lacking) for each in starved]
    return max(starved) + min(across, RULE_OF_THREE * max(needs) * grain / units)


def _starved(
    cell: Cell, mixture: Mixture, needed: int, units: float, drawn: Sequence[Shortage]
) -> float:
    chances = starvation.too_few(mixture, n := cell.rule.fewest_judges(cell.n), needed).copy()
    if chances.max() < 1e-30:  # far below the rounding of any score
        return 0.0
    if cell.fixed_counts and n == cell.n:  # then only a part of a class can starve by chance
        chances *= starvation.groups_of(mixture) @ mixture.weights < _class_priors(mixture)
    if n < cell.n:  # in each round the group may lack judges, or points to be judged
        chances = np.minimum(2 * cell.vote.rounds * chances, 0.5)
    else:
        chances = np.minimum(chances, 1 - chances)  # it may be having enough that is rare
        for shortage in drawn:
            chances[list(shortage.groups)] *= shortage.needed != needed
    at_stake = starvation.stakes(mixture)
    if cell.engine == "local":  # a unit is one query, which must also fall in the group
        # Each part of the proposal has a quarter of an even share of the queries, or more.
        masses = starvation.groups_of(mixture) @ mixture.weights
        parts = len(for_queries(mixture).parts)
        one_query = np.minimum(4 * parts * masses, 1) / units
        return float(np.linalg.norm(np.minimum(at_stake * chances, RULE_OF_THREE * one_query)))
    return float(np.linalg.norm(at_stake * np.minimum(chances, RULE_OF_THREE / units)))


def _class_priors(mixture: Mixture) -> Array:
    """The prior of each group's class, a hair short of it."""
    return mixture.priors[mixture.labels[starvation.groups_of(mixture).argmax(axis=1)]] - 1e-12


def _across_gaps(mixture: Mixture, n: float, needed: int) -> float:
    """The share of queries whose ball reaches over a gap to another class, though their own
    component has points enough."""
    if (near := _mass_short_of_gaps(mixture)) is None:
        return 0.0
    return float(
        mixture.weights @ (fewer_than(needed, n, near) - fewer_than(needed, n, mixture.weights))
    )


@lru_cache(maxsize=64)
def _mass_short_of_gaps(mixture: Mixture) -> Array | None:
    """For each component, the least of its mass that a query in it finds short of any gap."""
    if mixture.gaussian or mixture.has_atoms:
        return None
    ends, near = mixture.supports, mixture.weights.copy()
    for j, (component, own) in enumerate(zip(mixture.components, ends, strict=True)):
        others = ends[mixture.labels != mixture.labels[j]]
        apart = np.maximum(others[..., 0] - own[:, 1], own[:, 0] - others[..., 1]).clip(0)
        gaps = np.linalg.norm(apart, axis=1)
        if len(gaps) and gaps.min() > 0:  # where classes meet, queries are drawn on purpose
            reach = gaps.min() / np.sqrt(mixture.dim)  # of a cube inside the ball
            near[j] *= np.prod([_least_mass(axis, reach) for axis in component.axes])
    return near


def _least_mass(axis: Axis, reach: float) -> float:
    x = axis.quantiles
    return float(axis.mass(x - reach, x + reach).min())


def rare_votes(cell: Cell, units: float, grain: float) -> tuple[float, float]:
    """The least standard errors of the regret and of the reject rate, where labels are drawn.

    Votes that go against the odds may be too rare to meet. Events of size J that add μ on average
    have the variance Jμ, and the rule's limit tells μ well enough for that.
    """
    regret, reject, size = _rare_votes(cell.problem, cell.rule)
    share = grain / units
    return (
        min(np.sqrt(size * regret * share), RULE_OF_THREE * size * share),
        min(np.sqrt(reject * share), RULE_OF_THREE * share),
    )


@lru_cache(maxsize=4096)
def _rare_votes(problem: Problem, rule: Rule) -> tuple[float, float, float]:
    """The limit's regret, the rarer of its rejects and accepts, and the size of a wrong vote."""
    if not (rule.has_formula(problem) and isinstance(problem.law, Mixture)):
        return 0.0, 0.0, 0.0
    _, weights, eta = (column[:256] for column in for_queries(problem.mixture).probe)
    rates = rule.formula(eta, problem).reshape(len(eta), -1)
    reject = rates[:, 1] if rule.rejects else np.zeros(len(eta))
    regret = np.mean(weights * (rates[:, 0] - (1 - reject) * bayes_error(eta)))
    rarer = min(np.mean(weights * reject), np.mean(weights * (1 - reject)))
    return max(float(regret), 0), max(float(rarer), 0), float(np.ptp(eta, axis=1).max())


def query_weight(problem: Problem) -> float:
    """The weight of a query that was drawn on purpose, where errors are made."""
    return min(for_queries(problem.mixture).typical_weight, 1)
