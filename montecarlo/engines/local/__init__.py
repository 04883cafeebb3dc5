"""The local engine: draw only the points that a query can see, exactly, for any fixed N.

Its independent unit is a weighted query with a sample of its own. The rule's limit at the query is
subtracted as a control variate, and that function's mean is added back: a wrong limit would add
noise, but no bias.
"""

from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache

import numpy as np

from montecarlo.engines import starvation, unmet
from montecarlo.engines.cell import Cell, Precision
from montecarlo.engines.estimate import Moments
from montecarlo.engines.local import votes
from montecarlo.engines.local.balls import close_calls
from montecarlo.engines.local.by_counts import votes_given
from montecarlo.engines.local.effort import (
    CANDIDATES,
    SHELLS,
    averages_labels,
    draws,
    on_balls,
    span_of,
)
from montecarlo.engines.local.envelopes import covered
from montecarlo.engines.local.inversion import MOST_COUNTED
from montecarlo.engines.local.surroundings import Settled, Surroundings, has_exact_envelopes
from montecarlo.engines.scoring import Scorer
from montecarlo.engines.starvation import Shortage
from montecarlo.engines.unmet import Unmet
from montecarlo.limits import MOST_NEIGHBOURS
from montecarlo.rules.bayes import Bayes
from montecarlo.rules.rule import Rule
from theory import Array, InputError, Integral, Problem
from theory.distributions import Mixture
from theory.distributions.proposal import for_queries
from theory.integration import FULL, Effort

MOST_DRAWS = 20_000  # for one query, in editing
FIRST_BLOCK, LAST_BLOCK = 2**11, 2**14  # the first two meet each depth of a tail a few times
# Under a polygon that is only a bound, thinning cannot finish a sample that its shells have nearly
# used up. With this many points for each vote, they never come near to that.
POINTS_PER_VOTE = 10**4
SETTLED_INTEGRAL = 1e-7  # an accuracy that quadrature reaches, and sampling does not


def simulate(cells: Sequence[Cell], precision: Precision, block: int) -> Moments:
    cell, mixture, k = cells[0], cells[0].problem.mixture, cells[0].vote.k
    problem, count, shortages = cell.problem, units(cell, precision, block), _shortages(cell)
    shares_draws = not (cell.vote.edits or shortages or on_balls(cell))
    key = cell.problem.digest, cell.n, span_of(k).start if shares_draws else k, block
    rng = precision.stream(*key, "local")
    x, weights, eta = (
        close_calls(cell, count, rng) if on_balls(cell) else for_queries(mixture).draw(count, rng)
    )
    if shortages:
        decisions = iter(_with_starved_samples(cells, shortages, x, rng))
    else:
        around = Surroundings(mixture, cell.n, x, rng, problem.observed)
        decisions = iter(votes.decisions(around, cells))
    if cell.gap:
        settled = Settled(problem, eta, precision.stream(*key, "limit"))
        limits = iter(votes.decisions(settled, cells))
    parts, scorer, names = [], Scorer(eta, problem.loss, count), cell.rates
    for control in _control(cell).formulas(eta, problem, list(map(_control, cells))):
        rates, columns = scorer(next(decisions).T), control.reshape(count, -1).T
        scores = {
            name: weights * (rates[name] - own) for name, own in zip(names, columns, strict=True)
        }
        if cell.gap:
            limit = scorer(next(limits).T)
            scores |= {f"{name}_gap": weights * (rates[name] - limit[name]) for name in names}
        parts.append(Moments.of([scores]))
    return Moments(parts[0].measures, np.concatenate([part.sums for part in parts]))


def _control(cell: Cell) -> Rule:
    """The rule whose limit is subtracted: its own if it has one, but that of many votes among many
    classes is slow, and nearly Bayes's."""
    slow = on_balls(cell) and not cell.vote.quorum and cell.problem.classes > 2
    return Bayes() if slow or not cell.rule.has_formula(cell.problem) else cell.rule


def _shortages(cell: Cell) -> tuple[Shortage, ...]:
    """Given counts, labels cannot be averaged over. That noise, about a twentieth of the Bayes
    error in a short run, is worth it only where starved samples add more."""
    mixture = cell.problem.mixture
    # Off the line, thinning is slow to find the nearest points of a far box.
    if cell.vote.edits or cell.n > MOST_COUNTED or not (mixture.dim == 1 or mixture.gaussian):
        return ()
    if on_balls(cell) or mixture.has_atoms:  # whose labels are not given by counts
        return ()
    in_a_group = FIRST_BLOCK // len(mixture.components) + 1
    return starvation.worth_drawing(
        cell, in_a_group, for_queries(mixture).bayes_error / 20, power=1
    )


def _with_starved_samples(
    cells: Sequence[Cell], shortages: Sequence[Shortage], x: Array, rng: np.random.Generator
) -> Iterable[Array]:
    def decided(starved: Shortage | None) -> tuple[Array, Array]:
        counts, weights = starvation.draw_counts(shortages, starved, len(x), rng)
        each, problem = [cell.vote for cell in cells], cells[0].problem
        return np.array(votes_given(problem, counts, x, each, rng)), weights

    ordinary, _ = decided(None)
    changes = (weights[:, None] * (rare - ordinary) for rare, weights in map(decided, shortages))
    return list(sum(changes, ordinary))


def family(cell: Cell, precision: Precision) -> Hashable:
    if cell.vote.edits or on_balls(cell):
        return cell
    vote, shortages = cell.vote, _shortages(cell)
    sharing = (vote.k, vote.width) if shortages else span_of(vote.k).start
    return cell.manner, cell.rule.family, sharing, shortages


def _block_size(cell: Cell) -> int:
    """The most queries at once: their neighbours must fit the cache, and a block be brief."""
    if cell.vote.edits:
        points, work = cell.vote.k, draws(cell)
    elif on_balls(cell):
        points = work = CANDIDATES * len(cell.vote.runs(SHELLS))
    else:  # the same for all that share their draws
        points = work = span_of(cell.vote.k).stop // 2
    numbers = points * (cell.problem.dim + cell.problem.classes)
    return int(np.clip(min(2**21 // numbers, 2**21 // work), 16, LAST_BLOCK))


def units(cell: Cell, precision: Precision, block: int) -> int:
    full = _block_size(cell)
    if precision.se:
        return min(FIRST_BLOCK << min(block // 2, 10), full)
    return min(max(precision.repeats * precision.queries - block * full, 0), full)


def controls(cell: Cell, precision: Precision) -> dict[str, Integral]:
    # A sampled integral errs by chance, so in a sweep it takes the run's seed like any other draw.
    # Fixed work takes it as far as a typical gap's noise, about 0.01 for each query.
    se = precision.se or 0.01 / np.sqrt(precision.repeats * precision.queries)
    effort = None
    if not (cell.gap or precision.of_excess):
        effort = Effort(max(1.5 * se, FULL.accuracy), seed=precision.seed)
    rates = _controls(cell.problem, _control(cell), effort)
    return dict(zip(cell.rates, rates, strict=True))


@lru_cache(maxsize=4096)
def _controls(problem: Problem, rule: Rule, effort: Effort | None) -> list[Integral]:
    cell = Cell(problem, rule)
    if problem.effort == FULL and (limit := cell.textbook_limit()):
        if effort is None or limit.accuracy < SETTLED_INTEGRAL:
            return [Integral(value, limit.accuracy) for value in np.ravel(limit.value).tolist()]
        problem = problem.with_effort(effort)
    return [
        problem.expect(lambda eta, i=i: rule.formula(eta, problem).reshape(len(eta), -1)[:, i])
        for i in range(len(cell.rates))
    ]


def unseen(cell: Cell, precision: Precision, count: float) -> Unmet:
    samples = unmet.rare_samples(cell, count, 1, shortages := _shortages(cell))
    if on_balls(cell) or (not shortages and averages_labels(cell.vote, cell.problem.classes)):
        return Unmet(samples)
    return Unmet(samples, *unmet.rare_votes(cell, count, unmet.query_weight(cell.problem)))


def work(cell: Cell, precision: Precision, count: int) -> dict[str, int]:
    """It never sees a sample whole, so it gives how many should hold one class."""
    one_class = np.sum(cell.problem.mixture.priors.clip(0, 1) ** float(cell.n))
    return {"queries_each": 1, "collapsed": round(one_class * count)}


def refusal(cell: Cell) -> str | None:
    law, k = cell.problem.law, cell.vote.k
    if "local" not in cell.rule.engines:
        return "the local engine serves knn and reject, and editing with ratio inf"
    if cell.fixed_counts or cell.versus or cell.counted:
        return "the local engine has no whole samples to pair, or to fix the counts of"
    if k > MOST_NEIGHBOURS and not on_balls(cell):
        return (
            f"k above {MOST_NEIGHBOURS:,} is for knn and reject, on the line or on spherical"
            " Gaussians"
        )
    if not isinstance(law, Mixture):
        return f"the local engine needs densities, and {cell.problem.name} has only a sampler"
    if law.dim > 1 and (law.has_atoms or cell.vote.metric != "euclidean"):
        return "off the line, the local engine serves Euclid's distance on problems with no atoms"
    if law.has_atoms and cell.vote.all_tied:
        return "the local engine breaks ties at random"
    if law.dim > 1 and not has_exact_envelopes(law):
        least = POINTS_PER_VOTE * k * round(covered(law).weights.sum())
        if cell.n < least:
            return (
                "off the line, the local engine serves Gaussians and products of uniform and"
                f" triangular coordinates at any n, and this problem from n = {least:,}"
            )
    if cell.vote.edits and draws(cell) > MOST_DRAWS:
        return (
            f"a query would cost about {draws(cell):.2g} draws, and the limit is {MOST_DRAWS:,}:"
            " lower m or k, or use a finite ratio"
        )
    return None


def check_precision(cell: Cell, precision: Precision) -> None:
    """Refuse to chase a standard error that is below the integral's own."""
    if precision.se and precision.budget == np.inf:
        limit = Cell(cell.problem, _control(cell)).textbook_limit()
        if limit and limit.accuracy > 0.9 * precision.se:
            raise InputError(
                f"the limit is known only to {limit.accuracy:.1g}, so no length of time takes the"
                f" local engine to se = {precision.se:g}"
            )


def unit_seconds(cell: Cell, precision: Precision) -> float:
    mixture = cell.problem.mixture
    d, parts = mixture.dim, len(covered(mixture).components)
    if on_balls(cell):
        return 1e-9 * parts * (20 * CANDIDATES * (d + 2) + 6000 * len(cell.vote.runs(SHELLS)))
    neighbour = 120 + 3 * parts * d + 10 * d**1.5
    if d > 1 and not mixture.gaussian:  # polygons, of which a ball covers more pieces as N falls
        pieces = (
            1 if has_exact_envelopes(mixture) else 2 + 10**4 * (cell.vote.k / cell.n) ** (1 / d)
        )
        neighbour += 100 * parts * d * pieces + 30 * d**1.5
    return 1e-9 * (40 * parts * (d + 2) + (draws(cell) + 1) * neighbour)


def units_needed(cell: Cell, precision: Precision) -> float:
    if precision.se is None:
        return precision.repeats * precision.queries
    variance = 0.05 * (cell.vote.k / cell.n) ** (2 / cell.problem.dim)
    if on_balls(cell):  # its queries lean towards the boundary, and this is the price elsewhere
        variance *= 5
    elif not averages_labels(cell.vote, cell.problem.classes):
        variance += 0.03
    return max(variance / precision.se**2, 2 * FIRST_BLOCK)


def memory(cell: Cell, precision: Precision) -> float:
    points = CANDIDATES if on_balls(cell) else cell.vote.k + 4
    return 64 * _block_size(cell) * points * (cell.problem.dim + cell.problem.classes)
