"""Reading a rule's limit: at as large an N as it takes, with a bound on the bias that is left."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from math import hypot
from typing import Any, Self

import numpy as np

from montecarlo.claims import bias
from montecarlo.claims.bench import SHARPNESS, Bench, label
from montecarlo.claims.evidence import Skip
from montecarlo.claims.verdicts import DIRECT_TOLERANCE, LOCAL_TOLERANCE, Reading, Tolerance
from montecarlo.engines import direct, local
from montecarlo.engines.cell import LEAST_UNITS, Cell, Precision
from montecarlo.engines.estimate import Estimate, as_estimate, combined
from montecarlo.engines.local import votes
from montecarlo.engines.local.effort import averages_labels
from montecarlo.engines.local.surroundings import Settled
from montecarlo.engines.result import Result
from montecarlo.engines.scoring import Scorer
from montecarlo.language import tr
from montecarlo.rules.linear import Linear
from montecarlo.rules.rule import Decisions, Samples
from theory import InputError, Problem
from theory.distributions.proposal import WEIGHTLESS

SIZES = (10**12, 10**25, 10**50, 10**100)
MOST_REFINING = 16  # times the first run's queries; noise that needs more is itself mostly bias
PILOT_QUERIES = 4096  # enough to meet the edges and tails that hold most of a gap
CLEARLY = 5  # standard errors, about the reach of a widened interval
ROUNDING = 1e-13  # of a rate: the relative error of the special functions in a formula
# The weights of a linear rule converge as 1/√N, so its error does so at least as fast.
LINEAR_STEP, LINEAR_FALL = 16, 4
MOST_COORDINATES = 3 * 10**6  # in one sample, of which a reading takes 24 or more
NEAR_THE_LIMIT = 10**4  # points, on the line and in the plane
# By dimension, the most that a second reading of a limit, on whole samples, may cost by the
# engine's formula, which flatters the plane.
DIRECT_SECONDS = {1: 2.5, 2: 1.5}


def readings(bench: Bench, cell: Cell, measure: str, effect: float, twice: bool) -> list[Reading]:
    """By the best means that reach this limit, and `twice` if whole samples can too."""
    fine, coarse = (Tolerance.of(effect, most) for most in (LOCAL_TOLERANCE, DIRECT_TOLERANCE))
    if not local.refusal(cell) and cell.rule.has_formula(cell.problem):
        found = [locally(bench, cell, measure, fine)]
        if twice and not bench.screening and (seconds := DIRECT_SECONDS.get(cell.problem.dim)):
            found += less_the_gap(bench, replace(cell, n=NEAR_THE_LIMIT), measure, coarse, seconds)
        return found
    if "direct" not in cell.rule.engines:
        if local.draws(cell) > local.MOST_DRAWS:
            raise Skip(tr("independent judges would take too many draws"))
        return [at_each_posterior(bench, cell, measure, fine)]
    if isinstance(cell.rule, Linear) and measure == "error":
        return [of_a_linear_rule(bench, cell, cell.rule, coarse)]
    return [directly(bench, cell, measure, coarse)]


def sizes_for(d: int) -> list[int]:
    """Those worth trying: from the first at which N^(−2/d), the order of the gap, is 1e-6."""
    return [n for n in SIZES if n >= 10 ** (3 * d)] or [SIZES[-1]]


def locally(bench: Bench, cell: Cell, measure: str, tolerance: Tolerance) -> Reading:
    """The local engine measures its own bias: it runs the rule again on the same queries, with
    every neighbour's posterior set to the query's. N grows until that gap is small."""
    run = partial(bench.run, cell, engine="local", gap=True)
    queries = int(np.clip(10**5 / local.draws(cell), 128, 1024))
    for n in sizes_for(cell.problem.dim):
        result = run(n, repeats=2, queries=queries)
        gap, allowed = _gap(result, measure), tolerance.at(result.estimates[measure].value)
        # The gap counts twice: in the reading, and as the bound that widens it.
        if 2 * (abs(gap.value) + CLEARLY * gap.se) < allowed / 2:
            break
    else:
        if (smaller := informative_part(cell.problem)) is not cell.problem:
            return locally(bench, replace(cell, problem=smaller), measure, tolerance)
        if not averages_labels(cell.vote, cell.problem.classes):
            result = run(n, se=allowed / (2 * SHARPNESS), watched=(f"{measure}_gap",))
        elif 2 * (abs(gap.value) - gap.se) < allowed:  # else more draws would hardly help
            needed = (2 * SHARPNESS * gap.se / allowed) ** 2
            result = run(n, repeats=2 * int(np.clip(needed + 1, 1, MOST_REFINING)), queries=queries)
    estimate, remainder = result.estimates[measure], result.estimates[f"{measure}_remainder"]
    remainder = _with_rounding(remainder, estimate.value, measure)
    return Reading(
        label(result.cell, measure), estimate, tolerance, _gap(result, measure), remainder
    )


def at_each_posterior(bench: Bench, cell: Cell, measure: str, tolerance: Tolerance) -> Reading:
    """For a problem with only a sampler: the local engine's rule, with every neighbour's posterior
    set to the query's."""
    eta, i = bench.posteriors(cell.problem, 0)[1][:1024], cell.rates.index(measure)
    (decision,) = votes.decisions(Settled(cell.problem, eta, bench.rng("settled")), [cell])
    formula = cell.rule.formula(eta, cell.problem).reshape(len(eta), -1)[:, i]
    remainder = Estimate.mean(
        Scorer(eta, cell.problem.loss, len(eta))(decision.T)[measure] - formula
    )
    control = as_estimate(local.controls(replace(cell, gap=True), Precision())[measure])
    name = label(cell, measure, tr("in close-ups"))
    remainder = _with_rounding(remainder, control.value, measure)
    return Reading(name, combined([1, 1], [control, remainder]), tolerance, remainder=remainder)


def _with_rounding(remainder: Estimate, rate: float, measure: str) -> Estimate:
    """An error rate is rounded in proportion; a reject rate is what is left of 1."""
    least = np.finfo(float).eps if measure == "reject" else WEIGHTLESS
    return replace(remainder, se=hypot(remainder.se, ROUNDING * rate, least))


def informative_part(problem: Problem) -> Problem:
    """Without the coordinates that have one distribution in every class. They change no limit,
    but can put it beyond even 10¹⁰⁰ points."""
    if (smaller := problem.mixture.informative[1]) is problem.law:
        return problem
    name = tr("{problem}, on {d} of its coordinates", problem=problem.name, d=smaller.dim)
    return problem.but(name=name, law=smaller)


def _gap(result: Result, measure: str) -> Estimate:
    gap, remainder = (result.estimates[f"{measure}_{part}"] for part in ("gap", "remainder"))
    return replace(gap, se=max(gap.se, remainder.se))  # which allows for unmet events


def less_the_gap(
    bench: Bench, cell: Cell, measure: str, tolerance: Tolerance, seconds: float
) -> list[Reading]:
    """Whole samples of the cell's size, less the gap that the local engine measures there; or no
    reading, if by the engines' cost formulas it would take more than this many seconds."""
    refused = local.refusal(replace(cell, counted=False))
    if refused or cell.vote.edits or not cell.rule.has_formula(cell.problem):
        return []
    rate = local.controls(replace(cell, gap=True), Precision())[measure].value
    if not rate > 1 / cell.n:  # or errors of finite samples would swamp it
        return []
    # The two noises add up to the tolerance's share when they are 0.8 and 0.6 of it.
    se = tolerance.at(rate) / SHARPNESS
    whole, gap = Precision(0.8 * se), f"{measure}_gap"
    sampled = partial(bench.run, cell, cell.n, counted=cell.counted, watched=(measure,))
    nearby = partial(bench.run, cell, cell.n, engine="local", gap=True, watched=(gap,))
    local_seconds = local.unit_seconds(cell, whole)
    if local_seconds * PILOT_QUERIES > seconds / 10:
        return []
    first = sampled(repeats=LEAST_UNITS, queries=direct.queries_each(cell, whole))
    cost = direct.unit_seconds(cell, whole) * _units_for(first, measure, 0.8 * se)
    cost += local_seconds * _units_for(nearby(repeats=2, queries=PILOT_QUERIES // 2), gap, 0.6 * se)
    if cost > seconds:
        return []
    found, near = sampled(se=0.8 * se), nearby(se=0.6 * se)
    name = tr("{reading}, less its gap to the limit", reading=label(found.cell, measure))
    return [Reading(name, found.estimates[measure] - _gap(near, measure), tolerance)]


def _units_for(pilot: Result, measure: str, se: float) -> float:
    return pilot.units * (pilot.estimates[measure].se / se) ** 2


def directly(bench: Bench, cell: Cell, measure: str, tolerance: Tolerance) -> Reading:
    """Whole samples at two sizes. A neighbour rule's bias falls at least as N^(−1/d), the distance
    to a neighbour; of any other rule's, nothing is known."""
    d = cell.problem.dim
    n, step = (10**5 if d <= 3 else 10**4), (16 if d == 1 else 64)
    cell = replace(cell, n=n)

    def at(size: int, slack: float) -> Estimate:
        share = tolerance.share * slack / SHARPNESS
        work = {"se": tolerance.most * slack / SHARPNESS, "share": share, "watched": (measure,)}
        return bench.run(cell, size, **work).estimates[measure]

    reading = partial(Reading, label(cell, measure), tolerance=tolerance)
    if not cell.rule.trains:
        return reading(at(n, 1))
    rough = at(n, SHARPNESS)
    if not (cell.vote.edits or "local" in cell.rule.engines):
        return reading(rough, bias=bias.UNBOUNDED)
    moved, fall = bias.drift(bench, cell), step ** (1 / d)
    if cell.vote.all_tied and cell.problem.has_atoms:
        moved = replace(moved, value=moved.value + bias.among_the_tied(cell))
    by_labels_alone = not cell.vote.edits and cell.vote.weights != "distance"
    if measure == "risk":
        moved = combined([np.max(cell.problem.loss or 1)], [moved])
    if by_labels_alone and moved.value + CLEARLY * moved.se < tolerance.at(rough.value) / 4:
        return reading(at(n, 0.75), bias=moved)
    # Until most of the error is the limit's own, the curve may be on a plateau.
    if moved.value > rough.value / 2 or not bias.meets_every_class(cell, n // step):
        return reading(rough, bias=moved if by_labels_alone else bias.UNBOUNDED)
    bound = bias.from_two_sizes(at(n // step, SHARPNESS), rough, fall)
    if abs(bound.value) - CLEARLY * bound.se > tolerance.at(rough.value):
        return reading(rough, bias=bound)
    # A quarter of the tolerance's share is left for the bound's own noise.
    large, small = at(n, 0.75), at(n // step, np.clip((fall - 1) / 4, 0.75, SHARPNESS))
    return reading(large, bias=bias.from_two_sizes(small, large, fall))


def of_a_linear_rule(bench: Bench, cell: Cell, rule: Linear, tolerance: Tolerance) -> Reading:
    """The rule against its limit's weights, on the same queries, at growing sizes."""
    try:
        limit = (
            rule.limit(cell.problem.but(loss=None)) if rule.limit_applies(cell.problem, 1) else None
        )
    except InputError:
        limit = None
    if limit is None:
        return directly(bench, cell, "error", tolerance)
    allowed, d = tolerance.at(limit.value), cell.problem.dim
    run = partial(bench.run, cell, versus=_AtItsLimit(rule, cell.problem), watched=("difference",))

    def at(n: int, **work: Any) -> tuple[Estimate, Estimate]:
        """The difference at this size, and the bound on the bias."""
        large, small = (run(size, **work).estimates["difference"] for size in (n, n // LINEAR_STEP))
        # On a plateau two sizes agree, while the rule is still far from its limit's weights.
        bounds = bias.from_two_sizes(small, large, LINEAR_FALL), large
        return large, max(bounds, key=lambda each: abs(each.value))

    sizes = [n for n in (10**4 * d, 10**5 * d, 10**6 * d) if n * d <= MOST_COORDINATES]
    for n in sizes or [MOST_COORDINATES // d]:
        large, bound = at(n, repeats=LEAST_UNITS, queries=20_000)
        if abs(large.value) + abs(bound.value) < allowed / 2:
            break
    noise = large.se + bound.se  # is worth lowering if it alone is in the way, and not by far
    could_hold = abs(large.value) + abs(bound.value) - 2 * noise < allowed / 2
    if could_hold and allowed / 2 < CLEARLY * noise < 4 * allowed:
        large, bound = at(n, se=allowed / (4 * SHARPNESS))
    control = as_estimate(limit)
    measured = replace(large, value=control.value + large.value, se=hypot(large.se, control.se))
    return Reading(label(replace(cell, n=n)), measured, tolerance, bound, large)


class _AtItsLimit(Linear):
    """A linear rule's limiting weights, whatever the sample."""

    rule: Linear
    problem: Problem
    binary = False

    def decide_all(self, samples: Samples, variants: Sequence[Self]) -> list[Decisions]:
        weights = _population(self.rule, self.problem)
        weights = weights[0] - weights[1] if weights.shape[:-1] == (2,) else weights
        return [Decisions(np.array([weights] * samples.count))]


@lru_cache(maxsize=8)
def _population(rule: Linear, problem: Problem) -> Any:
    return rule.population(problem)
