"""The local engine: draw only the points that a query can see, exactly, for any fixed N.

Its independent unit is a query with a sample of its own. The rule's limit at the query is
subtracted as a control variate, and that function's mean is added back: a wrong limit would add
noise, but no bias.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from montecarlo.engines.cell import Cell, Precision
from montecarlo.engines.estimate import UNMET, Moments
from montecarlo.engines.local.surroundings import Surroundings, has_envelopes
from theory.basics import Array, InputError
from theory.distributions import Mixture
from theory.editing import edited_posterior
from theory.integration.reduction import spherical
from theory.rejecting import rates_of
from theory.votes import majority

LEAST_UNITS = 24
MOST_DRAWS = 20_000  # for one query, in editing
FIRST_BLOCK, LAST_BLOCK = 2**10, 2**14


def simulate(cells: Sequence[Cell], precision: Precision, block: int) -> Moments:
    """One block of queries, for cells that are kin."""
    cell, mixture = cells[0], cells[0].problem.mixture
    rng = precision.stream(cell.problem.digest, cell.n, cell.k, block, "local", cell.control)
    if cell.control:
        x, weights = mixture.sample(units(cell, precision, block), rng)[0], None
    else:
        x, weights = _stratified(mixture, _block_size(cell), rng)
    around = Surroundings(mixture, cell.n, x, rng)
    assert cell.rule.local and cell.rule.formula
    scores, measures = [], ["error", "reject"][: 1 + cell.rule.rejects]
    for each, decision in zip(cells, cell.rule.local(around, cells), strict=True):
        rates = rates_of(decision, around.posterior).T[: len(measures)]
        if weights is None:
            rates = rates - cell.rule.formula(around.posterior, each).T
        else:
            rates = np.sum(rates * weights, axis=1, keepdims=True)
        scores.append(dict(zip(measures, rates, strict=True)))
    return Moments.of(scores)


def _stratified(mixture: Mixture, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Evenly spread queries and their weights. Without a control, a whole block is one unit."""
    each = 2 ** int(np.log2(max(size // len(mixture.components), 1)))
    u = mixture.scramble(rng).random(each)
    points = [component.from_uniform(u) for component in mixture.components]
    return np.concatenate(points), np.repeat(mixture.weights / each, each)


def _block_size(cell: Cell) -> int:
    """The most queries at once: their neighbours must fit the cache, and a block be brief."""
    numbers = cell.k * (cell.problem.dim + cell.problem.classes)
    most = (
        LAST_BLOCK if cell.control or cell.problem.dim > 1 else 2**11
    )  # strata on a line are ample
    return int(np.clip(min(2**21 // numbers, 2**21 // draws(cell)), 16, most))


def units(cell: Cell, precision: Precision, block: int) -> int:
    """The units in a block; 0 once a fixed amount of work is done."""
    if not cell.control:
        return int(bool(precision.se) or block < precision.repeats)
    if precision.se:
        return min(FIRST_BLOCK << min(block // 2, 10), _block_size(cell))
    full = _block_size(cell)
    return min(max(precision.repeats * precision.queries - block * full, 0), full)


def baseline(cell: Cell, precision: Precision, count: float) -> tuple[Array, float]:
    """What to add to the mean rates, and the error that the units' spread cannot show.

    That is the integral's own error, and the queries near an edge or far in a tail, which a run
    may never meet. They matter by no more than their share, nor than one query in the run; and a
    run with far more queries than N has met them. Starved samples count in the same way.
    """
    queries = count * (1 if cell.control else _block_size(cell))
    reach = (cell.k + 1) * (1 + 2 * cell.m * (cell.ratio is not None)) / cell.n
    d, components = cell.problem.dim, cell.problem.mixture.components
    edgeless = d > 1 and all(map(spherical, components))  # then only the tails are left
    share = len(components) * (5 * reach ** (2 / d) if edgeless else reach ** (1 / d))
    unmet = min(share, UNMET / queries) * np.exp(-queries / (30 * cell.n))
    unmet = max(unmet, min(np.dot(*cell.starved()), UNMET / queries))
    limit = cell.textbook_limit() if cell.control else None
    if limit is None:
        return np.zeros(2), unmet + 1e-13
    return np.r_[limit.value, 0][:2], unmet + limit.accuracy


def check(cell: Cell) -> None:
    """Refuse a cell that this engine cannot serve."""
    if cell.rule.local is None or cell.ratio not in (None, np.inf):
        raise InputError("the local engine serves knn and reject, and editing with ratio inf")
    if cell.rule.options.count("ratio") and cell.ratio is None:
        raise InputError("the local engine serves editing only with ratio inf")
    if cell.fixed_counts or cell.versus:
        raise InputError("the local engine has no whole samples to pair, or to fix the counts of")
    if not has_envelopes(cell.problem.mixture) and cell.problem.dim > 1:
        raise InputError(
            "off the line, the local engine serves Gaussians and products of uniform and"
            " triangular coordinates"
        )
    if cell.ratio and (cost := draws(cell)) > MOST_DRAWS:
        raise InputError(
            f"a query would cost about {cost:.2g} draws, and the limit is {MOST_DRAWS:,}:"
            " lower m or k, or use a finite ratio"
        )


def check_precision(cell: Cell, precision: Precision) -> None:
    """Refuse to chase a standard error that is below the integral's own."""
    limit = cell.textbook_limit() if precision.se and precision.budget == np.inf else None
    if limit and precision.se and limit.accuracy > 0.9 * precision.se:
        raise InputError(
            f"the limit is known only to {limit.accuracy:.1g}, so no length of time takes the"
            f" local engine to se = {precision.se:g}"
        )


def draws(cell: Cell) -> float:
    """About how many neighbours one query needs: (k + 1)/survival times more with each round."""
    if not cell.ratio:
        return cell.k
    return _editing_draws(cell.problem.mixture, cell.k, cell.m)


@lru_cache(maxsize=1024)
def _editing_draws(mixture: Mixture, k: int, rounds: int) -> float:
    eta = mixture.posterior(mixture.sample(64, np.random.default_rng(0))[0])
    cost = np.ones(len(eta))
    for _ in range(min(rounds, 30)):
        cost *= (k + 1) / np.sum(eta * majority(eta, k), axis=1)
        eta = edited_posterior(eta, k)
    return float(cost.mean())


def unit_seconds(cell: Cell, precision: Precision) -> float:
    """A fixed, rough formula for one unit's time on one core."""
    d, parts = cell.problem.dim, len(cell.problem.mixture.components)
    query = 20 * parts * (d + 2) + (draws(cell) + 1) * (120 + 3 * parts * d + 10 * d**1.5)
    return 1e-9 * query * (1 if cell.control else _block_size(cell))


def units_needed(cell: Cell, precision: Precision) -> float:
    if precision.se is None:
        return precision.repeats * precision.queries
    variance = 0.05 * (cell.k / cell.n) ** (2 / cell.problem.dim)
    variance += 0.03 * (cell.problem.classes > 3 and cell.k > 5)  # the labels are then drawn
    return max(variance / precision.se**2, 2 * FIRST_BLOCK)


def memory(cell: Cell, precision: Precision) -> float:
    """The most bytes that one block needs."""
    return 64 * _block_size(cell) * (cell.k + 4) * (cell.problem.dim + cell.problem.classes)
