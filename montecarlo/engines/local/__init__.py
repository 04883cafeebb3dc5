"""The local engine: draw only the points that a query can see, exactly, for any fixed N.

Its independent unit is a weighted query with a sample of its own. The rule's limit at the query is
subtracted as a control variate, and that function's mean is added back: a wrong limit would add
noise, but no bias.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np

from montecarlo.engines import starvation, unmet
from montecarlo.engines.cell import Cell, Precision
from montecarlo.engines.estimate import Moments
from montecarlo.engines.local.balls import close_calls
from montecarlo.engines.local.effort import CANDIDATES, averages_labels, draws, on_balls, span_of
from montecarlo.engines.local.inversion import MOST_COUNTED
from montecarlo.engines.local.surroundings import Settled, Surroundings, has_exact_envelopes
from montecarlo.engines.starvation import Shortage
from montecarlo.engines.unmet import Unmet
from montecarlo.limits import MOST_NEIGHBOURS
from theory.basics import Array, InputError, Integral
from theory.distributions.proposal import for_queries
from theory.integration import FULL, Effort
from theory.nearest import bayes_error

LEAST_UNITS = 24
MOST_DRAWS = 20_000  # for one query, in editing
FIRST_BLOCK, LAST_BLOCK = 2**11, 2**14  # the first two meet each depth of a tail a few times
# Under a polygon that is only a bound, thinning cannot finish a sample that its shells have nearly
# used up. With this many points for each vote, they never come near to that.
POINTS_PER_VOTE = 10**4
SETTLED_INTEGRAL = 1e-7  # an accuracy that quadrature reaches, and sampling does not


def simulate(cells: Sequence[Cell], precision: Precision, block: int) -> Moments:
    """One block of queries, for cells that are kin."""
    cell, mixture = cells[0], cells[0].problem.mixture
    assert cell.rule.local
    count, shortages = units(cell, precision, block), _shortages(cell)
    shares_draws = not (cell.ratio or shortages or on_balls(cell))
    key = cell.problem.digest, cell.n, span_of(cell.k).start if shares_draws else cell.k, block
    rng = precision.stream(*key, "local")
    x, weights, eta = (
        close_calls(cell, count, rng) if on_balls(cell) else for_queries(mixture).draw(count, rng)
    )
    if shortages:
        decisions = iter(_with_starved_samples(cells, shortages, x, rng))
    else:
        decisions = iter(cell.rule.local(Surroundings(mixture, cell.n, x, rng), cells))
    if cell.gap:
        limits = iter(
            cell.rule.local(Settled(mixture, eta, precision.stream(*key, "limit")), cells)
        )
    parts, wrong = [], _wrong_chances(eta)
    for control in _control_values(cells, eta):
        rates = _rates(next(decisions), wrong)[: len(cell.rates)]
        scores = dict(zip(cell.rates, weights * (rates - control), strict=True))
        if cell.gap:
            gaps = weights * (rates - _rates(next(limits), wrong)[: len(rates)])
            scores |= {f"{rate}_gap": gap for rate, gap in zip(cell.rates, gaps, strict=True)}
        parts.append(Moments.of([scores]))
    return Moments(parts[0].measures, np.concatenate([part.sums for part in parts]))


def _control_values(cells: Sequence[Cell], eta: Array) -> Iterator[Array]:
    """Each cell's rates in the limit. One call of the formula serves all the quorums of a k."""
    for _, group in groupby(cells, lambda cell: cell.k):
        alike = list(group)
        if alike[0].rule.rejects and not alike[0].ratio:
            quorums: Any = [cell.quorum for cell in alike]
            yield from _control(alike[0])(eta, replace(alike[0], quorum=quorums)).mT
        else:
            yield from (_control(cell)(eta, cell).T for cell in alike)


def _control(cell: Cell) -> Callable[[Array, Cell], Array]:
    """The rule's limit; but that of many votes among many classes is slow, and nearly Bayes's."""
    assert cell.rule.formula
    return (
        _bayes
        if on_balls(cell) and not cell.quorum and cell.problem.classes > 2
        else cell.rule.formula
    )


def _bayes(eta: Array, _: Cell) -> Array:
    return bayes_error(eta)


def _shortages(cell: Cell) -> tuple[Shortage, ...]:
    """Given counts, labels cannot be averaged over. That noise, about a twentieth of the Bayes
    error in a short run, is worth it only where starved samples add more."""
    mixture = cell.problem.mixture
    # Off the line, thinning is slow to find the nearest points of a far box.
    if cell.ratio or cell.n > MOST_COUNTED or not (mixture.dim == 1 or mixture.gaussian):
        return ()
    if on_balls(cell):  # whose labels are not given by counts
        return ()
    in_a_group = FIRST_BLOCK // len(mixture.components) + 1
    return starvation.worth_drawing(
        cell, in_a_group, for_queries(mixture).bayes_error / 20, power=1
    )


def _with_starved_samples(
    cells: Sequence[Cell], shortages: Sequence[Shortage], x: Array, rng: np.random.Generator
) -> list[Array]:
    from montecarlo.engines.local.by_counts import votes_given  # loads numba

    def decided(starved: Shortage | None) -> tuple[Array, Array]:
        counts, weights = starvation.draw_counts(shortages, starved, len(x), rng)
        quorums, mixture = [cell.quorum for cell in cells], cells[0].problem.mixture
        return np.array(votes_given(mixture, counts, x, cells[0].k, quorums, rng)), weights

    ordinary, _ = decided(None)
    changes = (weights[:, None] * (rare - ordinary) for rare, weights in map(decided, shortages))
    return list(sum(changes, ordinary))


def rates_of(decision: Array, eta: Array) -> Array:
    """The chances of an error and of a reject. No formula's code scores its own simulation."""
    return _rates(decision, _wrong_chances(eta))


def _wrong_chances(eta: Array) -> Array:
    return (1 - np.eye(eta.shape[1])) @ eta.T


def _rates(decision: Array, wrong: Array) -> Array:
    return np.array([np.einsum("cq,cq->q", decision.T, wrong), 1 - decision.sum(axis=1)])


def kin(cell: Cell, precision: Precision) -> object:
    """The same for all cells that one run can serve."""
    if cell.ratio or on_balls(cell):
        return cell
    shortages = _shortages(cell)
    return replace(cell, k=cell.k if shortages else span_of(cell.k).start, quorum=0), shortages


def _block_size(cell: Cell) -> int:
    """The most queries at once: their neighbours must fit the cache, and a block be brief."""
    if cell.ratio:
        points, work = cell.k, draws(cell)
    else:  # the same for all that share their draws
        points = work = CANDIDATES if on_balls(cell) else span_of(cell.k).stop // 2
    numbers = points * (cell.problem.dim + cell.problem.classes)
    return int(np.clip(min(2**21 // numbers, 2**21 // work), 16, LAST_BLOCK))


def units(cell: Cell, precision: Precision, block: int) -> int:
    """The units in a block; 0 once a fixed amount of work is done."""
    full = _block_size(cell)
    if precision.se:
        return min(FIRST_BLOCK << min(block // 2, 10), full)
    return min(max(precision.repeats * precision.queries - block * full, 0), full)


def controls(cell: Cell, precision: Precision) -> dict[str, Integral]:
    """The mean of each rate's control variate."""
    # A sampled integral errs by chance, so in a sweep it takes the run's seed like any other draw.
    # Fixed work takes it as far as a typical gap's noise, about 0.01 for each query.
    se = precision.se or 0.01 / np.sqrt(precision.repeats * precision.queries)
    effort = None if cell.gap else Effort(max(1.5 * se, FULL.accuracy), seed=precision.seed)
    return _controls(Cell(cell.problem, cell.rule, **cell.options), effort)


@lru_cache(maxsize=4096)
def _controls(cell: Cell, effort: Effort | None) -> dict[str, Integral]:
    problem, formula = cell.problem, _control(cell)
    if problem.effort == FULL:
        limit = _full_control(cell)
        if effort is None or limit.accuracy < SETTLED_INTEGRAL:
            values = np.ravel(limit.value).tolist()
            return {r: Integral(v, limit.accuracy) for r, v in zip(cell.rates, values, strict=True)}
        problem = problem.with_effort(effort)
    return {
        rate: problem.expect(lambda eta, i=i: formula(eta, cell).reshape(len(eta), -1)[:, i])
        for i, rate in enumerate(cell.rates)
    }


def _full_control(cell: Cell) -> Integral:
    limit = cell.problem.bayes if _control(cell) is _bayes else cell.textbook_limit()
    assert limit
    return limit


def unseen(cell: Cell, precision: Precision, count: float) -> Unmet:
    """What the spread of this many units cannot show."""
    samples = unmet.rare_samples(cell, count, 1, shortages := _shortages(cell))
    if on_balls(cell) or (
        not shortages and averages_labels(cell.k, cell.problem.classes, cell.quorum)
    ):
        return Unmet(samples)
    return Unmet(samples, *unmet.rare_votes(cell, count, unmet.query_weight(cell.problem)))


def one_class_share(cell: Cell) -> float:
    """The share of samples that hold one class, which this engine never sees whole."""
    return float(np.sum(cell.problem.mixture.priors.clip(0, 1) ** float(cell.n)))


def check(cell: Cell) -> None:
    """Refuse a cell that this engine cannot serve."""
    if cell.rule.local is None or cell.ratio not in (None, np.inf):
        raise InputError("the local engine serves knn and reject, and editing with ratio inf")
    if cell.rule.options.count("ratio") and cell.ratio is None:
        raise InputError("the local engine serves editing only with ratio inf")
    if cell.fixed_counts or cell.versus or cell.counted:
        raise InputError("the local engine has no whole samples to pair, or to fix the counts of")
    if cell.k > MOST_NEIGHBOURS and not on_balls(cell):
        raise InputError(
            f"k above {MOST_NEIGHBOURS:,} is for knn and reject, on the line or on spherical"
            " Gaussians"
        )
    least = POINTS_PER_VOTE * cell.k
    if not has_exact_envelopes(cell.problem.mixture) and cell.problem.dim > 1 and cell.n < least:
        raise InputError(
            "off the line, the local engine serves Gaussians and products of uniform and"
            f" triangular coordinates at any n, and other families from n = {least:,}"
        )
    if cell.ratio and (cost := draws(cell)) > MOST_DRAWS:
        raise InputError(
            f"a query would cost about {cost:.2g} draws, and the limit is {MOST_DRAWS:,}:"
            " lower m or k, or use a finite ratio"
        )


def check_precision(cell: Cell, precision: Precision) -> None:
    """Refuse to chase a standard error that is below the integral's own."""
    limit = _full_control(cell) if precision.se and precision.budget == np.inf else None
    if limit and precision.se and limit.accuracy > 0.9 * precision.se:
        raise InputError(
            f"the limit is known only to {limit.accuracy:.1g}, so no length of time takes the"
            f" local engine to se = {precision.se:g}"
        )


def unit_seconds(cell: Cell, precision: Precision) -> float:
    """A fixed, rough formula for one unit's time on one core."""
    mixture = cell.problem.mixture
    d, parts = mixture.dim, len(mixture.components)
    if on_balls(cell):
        return 1e-9 * parts * (20 * CANDIDATES * (d + 2) + 6000)
    neighbour = 120 + 3 * parts * d + 10 * d**1.5
    if d > 1 and not mixture.gaussian:  # polygons, of which a ball covers more pieces as N falls
        pieces = 1 if has_exact_envelopes(mixture) else 2 + 10**4 * (cell.k / cell.n) ** (1 / d)
        neighbour += 100 * parts * d * pieces + 30 * d**1.5
    return 1e-9 * (40 * parts * (d + 2) + (draws(cell) + 1) * neighbour)


def units_needed(cell: Cell, precision: Precision) -> float:
    if precision.se is None:
        return precision.repeats * precision.queries
    variance = 0.05 * (cell.k / cell.n) ** (2 / cell.problem.dim)
    if on_balls(cell):  # its queries lean towards the boundary, and this is the price elsewhere
        variance *= 5
    elif not averages_labels(cell.k, cell.problem.classes, cell.quorum):
        variance += 0.03
    return max(variance / precision.se**2, 2 * FIRST_BLOCK)


def memory(cell: Cell, precision: Precision) -> float:
    """The most bytes that one block needs."""
    return (
        64
        * _block_size(cell)
        * (CANDIDATES if on_balls(cell) else cell.k + 4)
        * (cell.problem.dim + cell.problem.classes)
    )
