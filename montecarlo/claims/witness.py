"""Witnesses, which share no code with a formula: real rules, and errors counted on drawn labels."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from math import hypot, inf

import numpy as np

from montecarlo.claims import closeups, limit
from montecarlo.claims.bench import BLOCK, SHARPNESS, Bench, label, queries_of
from montecarlo.claims.verdicts import Reading, Tolerance
from montecarlo.engines import local
from montecarlo.engines.cell import Cell, Scores
from montecarlo.engines.estimate import Estimate
from montecarlo.language import tr
from theory import Array, Problem
from theory.distributions.proposal import WEIGHTLESS

# Counting is noisy, so a witness vouches for the rate and leaves small effects to other readings.
# At this share, a formula that is off by a twentieth cannot hold.
COUNTING = Tolerance(inf, 1 / 25)
SAMPLE, SECONDS = 200, 1.5  # the size of whole samples, and the most that they may cost
DRAWS = 2**20  # labels in one block of close-ups


def of_a_limit(bench: Bench, cell: Cell, measure: str) -> Reading:
    """Whole samples of the problem where their errors can be counted, and else close-ups of it."""
    whole = replace(cell, n=SAMPLE, counted=True)
    readings = limit.less_the_gap(bench, whole, measure, COUNTING, SECONDS)
    return readings[0] if readings else in_closeups(bench, cell, measure)


def in_closeups(bench: Bench, cell: Cell, measure: str) -> Reading:
    size = int(np.clip(DRAWS / (2 * local.draws(cell)), 256, BLOCK))

    def block(number: int, rng: np.random.Generator) -> Scores:
        weights, eta = bench.posteriors(cell.problem, number)
        return closeups.simulate(cell, weights[:size], eta[:size], rng)

    bench.say(name := label(cell, measure, tr("counted in close-ups")))
    key = str(cell.rule), *cell.rule.settings.items()
    return Reading(name, _counted(bench, cell.problem, key, block, measure), COUNTING)


def of_decisions(
    bench: Bench,
    problem: Problem,
    name: str,
    key: Hashable,
    decide: Callable[[Array, Array], Array],
    cost: float = 0,
) -> Reading:
    """The risk of a rule that needs no training: it decides from points and their posteriors.

    The key tells the rule from others, in any language.
    """

    def block(_: int, rng: np.random.Generator) -> Scores:
        x, weights, eta = queries_of(problem, BLOCK, rng)
        counts = closeups.count(decide(x, eta), eta, rng)
        return {"error": weights * (counts["error"] + cost * counts["reject"])}

    bench.say(shown := f"{problem.name}: {name}, {tr('counted')}")
    return Reading(shown, _counted(bench, problem, key, block, "error"), COUNTING)


def _counted(
    bench: Bench,
    problem: Problem,
    key: Hashable,
    block: Callable[[int, np.random.Generator], Scores],
    measure: str,
) -> Estimate:
    found = bench.average(
        (problem.digest, key), block, measure, lambda rate: COUNTING.at(rate) / SHARPNESS
    )
    # A count of nothing says only that the rate is below that of the doubtful queries.
    weights, eta = bench.posteriors(problem, 0)
    doubtful = 0 if found.value else np.mean(weights * np.sort(eta)[:, :-1].sum(axis=1))
    return replace(found, se=hypot(found.se, doubtful, WEIGHTLESS))
