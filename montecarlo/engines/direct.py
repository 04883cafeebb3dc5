"""The direct engine: draw whole samples, train on each, and score fresh queries.

It uses no formula that is being checked. Its independent unit is a training sample. Small samples
come many to a block, so that Python's overhead is shared.
"""

import copy
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from montecarlo.engines import starvation, unmet
from montecarlo.engines.cell import LEAST_UNITS, Cell, Precision, Scores
from montecarlo.engines.estimate import Moments
from montecarlo.engines.exponential import exp
from montecarlo.engines.scoring import UNWEIGHTED, Scorer
from montecarlo.engines.starvation import Shortage
from montecarlo.engines.unmet import Unmet
from montecarlo.limits import MOST_NEIGHBOURS
from montecarlo.rules.rule import Decisions, Rule, marked
from montecarlo.user_code import blamed
from theory.basics import Array, Integral
from theory.distributions import Mixture
from theory.distributions.proposal import Weighted, errors_are_rare, for_queries
from theory.linear import decide, exact_error, has_exact_error

BLOCK_POINTS = 52_000  # with their queries and scores, these fit a core's cache
MOST_NUMBERS = 2**20  # coordinates in a block, beyond which it leaves the shared cache too
LARGE_SAMPLE = 4000
MOST_REPLICATES = 512
FEW_QUERIES = 10  # points for each, at which a sample is soon done
# Threads queue for Python's lock between a block's steps, so a long run has longer blocks.
LONGER, BLOCKS_TO_SHARE = 4, 16


class Drawn(NamedTuple):
    x: Array
    y: Array
    counts: Array  # of a starved sample, by component,
    weights: Array  # and its weight


class Replicates:
    """The `Samples` of one block. Nothing is drawn until it is needed.

    They depend on the problem, n and the precision, so all rules are tried on the same ones, unless
    starved samples are drawn apart.
    """

    def __init__(self, cell: Cell, precision: Precision, block: int) -> None:
        self.problem, self.n, self._cell, self._precision = cell.problem, cell.n, cell, precision
        self._each, self.count = queries_each(cell, precision), units(cell, precision, block)
        self._first = block * _block_size(cell, precision)
        self.shortages = _shortages(cell, precision)
        self._starved: Shortage | None = None

    def starved(self, shortage: Shortage) -> Replicates:
        """Samples with this shortage, and those of the same queries that they need."""
        other = copy.copy(self)
        other._starved = shortage
        vars(other).pop("drawn", None)
        if "_asked" in vars(self) and not shortage.needs_all(self._each):
            vars(other).pop("_scorer", None)
            other._asked = shortage.thinned(self._asked, other.drawn.counts)
        return other

    def stream(self, purpose: str, sample: int | None = None) -> np.random.Generator:
        if sample is not None:
            purpose += f" {self._starved.needed if self._starved else 0}"
        first = self._first + (sample or 0)
        return self._precision.stream(self.problem.digest, self.n, first, purpose)

    @property
    def labelled(self) -> tuple[Array, Array]:
        return self.drawn.x, self.drawn.y

    @cached_property
    def drawn(self) -> Drawn:
        purpose = f"fewer than {self._starved.needed}" if self._starved else "sample"
        rng = self.stream(purpose)
        counts: Array = np.empty(0)
        weights = UNWEIGHTED
        if self._cell.fixed_counts:
            mixture = self.problem.mixture
            counts = np.diff(np.round(np.r_[0, np.cumsum(mixture.priors)] * self.n)).astype(int)
            y = np.repeat(np.arange(mixture.classes, dtype=np.int16), counts)
            y = rng.permuted(np.tile(y, (self.count, 1)), axis=1).ravel()
            x = mixture.sample_given(y, rng)
        elif self.shortages:
            counts, weights = starvation.draw_counts(self.shortages, self._starved, self.count, rng)
            which = np.tile(np.arange(counts.shape[1]), self.count).repeat(counts.ravel())
            which = rng.permuted(which.reshape(self.count, self.n), axis=1)
            x, y = self.problem.mixture.sample_from(which.ravel(), rng)
        else:
            x, y = self.problem.sample(self.count * self.n, rng)
        return Drawn(x, self.problem.mislabel(y, rng), counts, weights)

    @cached_property
    def _asked(self) -> Weighted:
        """The queries, their weights if they have any, and the chances of their labels: the
        posterior, or where errors are counted the label that was drawn."""
        rng, count, law = self.stream("queries"), self.count * self._each, self.problem.law
        if self._cell.counted:
            x, y = self.problem.sample(count, rng)
            return Weighted(x, UNWEIGHTED, marked(y, self.problem.classes).T.astype(float))
        if _seeks_errors(self._cell, self._precision):
            return for_queries(self.problem.mixture).draw(count, rng, exp)
        x = self.problem.queries(count, rng)
        eta = law.posterior(x, exp) if isinstance(law, Mixture) else self.problem.posterior(x)
        return Weighted(x, UNWEIGHTED, eta)

    @property
    def queries(self) -> Array:
        return self._asked.x

    @property
    def posterior(self) -> Array:
        return self.problem.posterior(self.queries) if self._cell.counted else self._asked.posterior

    def stacked(self, rows: Array) -> Array:
        return rows.reshape(self.count, -1, *rows.shape[1:])

    def __iter__(self) -> Iterator[tuple[Array, Array, Array]]:
        return zip(*map(self.stacked, (*self.labelled, self.queries)), strict=True)

    def scores(self, variants: Sequence[Rule]) -> list[Scores]:
        """Of each variant of one rule."""
        rule = variants[0]
        with blamed(str(self._cell) if rule.is_users else "", but=()):
            found = [self._scored(rule, each) for each in rule.decide_all(self, variants)]
        if rule.trains:
            y = self.stacked(self.labelled[1])
            one_class = y.min(axis=1) == y.max(axis=1)
            found = [own | {"collapsed": one_class | own.get("collapsed", False)} for own in found]
        return found

    def _scored(self, rule: Rule, decisions: Decisions) -> Scores:
        (chances, measures, quorum), problem = decisions, self.problem
        if rule.linear and _has_exact_errors(self._cell):
            risk = {"risk": exact_error(problem, chances, problem.loss)} if problem.loss else {}
            return {"error": exact_error(problem, chances), **risk, **measures}
        if rule.linear:
            decided = list(map(decide, chances, self.stacked(self.queries), strict=True))
            chances = marked(np.concatenate(decided), problem.classes)
        scores = self._scorer.at_quorum(chances, quorum) if quorum else self._scorer(chances)
        return {name: scores[name] for name in rule.rate_names(problem)} | dict(measures)

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self._asked.posterior, self.problem.loss, self.count, self._asked.weights)


def simulate(cells: Sequence[Cell], precision: Precision, block: int) -> Moments:
    replicates = Replicates(cells[0], precision, block)
    ordinary = _paired_scores(replicates, cells)
    scores = [{name: values.astype(float) for name, values in own.items()} for own in ordinary]
    for starved in map(replicates.starved, replicates.shortages):
        changed, weights = _paired_scores(starved, cells), starved.drawn.weights
        for total, usual, rare in zip(scores, ordinary, changed, strict=True):
            for measure in total:
                total[measure] += weights * (1.0 * rare[measure] - usual[measure])
    return Moments.of(scores)


def _paired_scores(replicates: Replicates, cells: Sequence[Cell]) -> list[Scores]:
    scores = replicates.scores([cell.rule for cell in cells])
    if versus := cells[0].versus:
        (other,) = replicates.scores([versus])
        scores = [own | {"difference": own["error"] - other["error"]} for own in scores]
    return scores


def family(cell: Cell, precision: Precision) -> Hashable:
    return cell.manner, cell.rule.family, _shortages(cell, precision)


def _has_exact_errors(cell: Cell) -> bool:
    """Whether a linear rule needs no queries."""
    return has_exact_error(cell.problem) and not cell.counted


def _seeks_errors(cell: Cell, precision: Precision) -> bool:
    """Whether plain queries would meet too few errors, so that they are drawn on purpose."""
    law = cell.problem.law
    if cell.counted or not (isinstance(law, Mixture) and errors_are_rare(law)):
        return False
    queries = (precision.repeats or LEAST_UNITS) * queries_each(cell, precision)
    return queries * for_queries(law).bayes_error < starvation.AMPLE


def _grain(cell: Cell, precision: Precision) -> float:
    """How far one wrong vote moves a replicate: by a query, and by those that share its voters."""
    weight = unmet.query_weight(cell.problem) if _seeks_errors(cell, precision) else 1
    return weight * (1 / queries_each(cell, precision) + 1 / cell.n)


def _shortages(cell: Cell, precision: Precision) -> tuple[Shortage, ...]:
    law = cell.problem.law
    if cell.fixed_counts or not isinstance(law, Mixture):
        return ()
    # Posteriors leave a third of the Bayes error's binomial variance; a tenth of that is worth it.
    least = for_queries(law).bayes_error * _grain(cell, precision) / 30
    return starvation.worth_drawing(cell, precision.repeats or LEAST_UNITS, least, power=2)


def queries_each(cell: Cell, precision: Precision) -> int:
    """As many as there are points, unless the fewest replicates would then be needlessly exact."""
    if precision.se is None:
        return precision.queries
    return min(max(cell.n, 32), max(int(0.002 / precision.se**2), 1024), 2**20)


def _queries_scored(cell: Cell, precision: Precision) -> int:
    return 0 if cell.rule.linear and _has_exact_errors(cell) else queries_each(cell, precision)


def work(cell: Cell, precision: Precision, count: int) -> dict[str, int]:
    return {"queries_each": _queries_scored(cell, precision)}


def units(cell: Cell, precision: Precision, block: int) -> int:
    full = _block_size(cell, precision)
    return full if precision.se else min(max(precision.repeats - block * full, 0), full)


def _block_size(cell: Cell, precision: Precision) -> int:
    """How many replicates fit in the cache together, and are worth a block's overhead."""
    queries, d = queries_each(cell, precision), cell.problem.dim
    size, few = max(cell.n, queries), cell.n > FEW_QUERIES * queries
    weight = 1 + d // 12
    if size > LARGE_SAMPLE and not few:  # slow to search, and a few should still share the cores
        weight = max(weight, min(d, 6))
    fitting = BLOCK_POINTS / (size * weight)
    usual = min(fitting, MOST_REPLICATES)
    surely_needed = precision.repeats or units_needed(cell, precision) / 4  # its formula is rough
    wanted = max(LONGER * usual if few else usual, surely_needed / BLOCKS_TO_SHARE)
    return max(int(min(wanted, LONGER * fitting, MOST_NUMBERS / (size * d))), 1)


def controls(cell: Cell, precision: Precision) -> dict[str, Integral]:
    return {}


def unseen(cell: Cell, precision: Precision, count: float) -> Unmet:
    whole_query = 1 / queries_each(cell, precision) + 1 / cell.n
    samples = unmet.rare_samples(cell, count, whole_query, _shortages(cell, precision))
    samples += starvation.NEGLIGIBLE  # which is also about the rounding of a score
    return Unmet(samples, *unmet.rare_votes(cell, count, _grain(cell, precision)))


def unit_seconds(cell: Cell, precision: Precision) -> float:
    d, each = cell.problem.dim, _queries_scored(cell, precision)
    search = min(cell.n * (d + 4) / 100, 15 * 1.8 ** min(d, 40) * (1 + cell.vote.k / 10) ** 0.6)
    return 1e-9 * (cell.n * (10 + 10 * d) + each * (10 + 5 * d + 8 * cell.vote.k + search))


def units_needed(cell: Cell, precision: Precision) -> float:
    if precision.se is None:
        return precision.repeats
    return max(
        (0.05 / queries_each(cell, precision) + 0.02 / cell.n) / precision.se**2, LEAST_UNITS
    )


def memory(cell: Cell, precision: Precision) -> float:
    problem, n = cell.problem, cell.n * any(rule.trains for rule in cell.rules)
    densities = len(getattr(problem.law, "components", ())) + problem.classes
    per_query = 50 + 32 * problem.dim + 16 * densities
    shortlists = 3200 * cell.vote.k  # the scan's: 128 queries, with 3k entries of 8 bytes
    return n * (60 + 36 * problem.dim) + queries_each(cell, precision) * per_query + shortlists


def refusal(cell: Cell) -> str | None:
    if any("direct" not in rule.engines for rule in cell.rules):
        return "ratio inf needs the local engine; on the direct one, use a large ratio"
    if cell.n > MOST_NEIGHBOURS and any(rule.vote.k > MOST_NEIGHBOURS for rule in cell.rules):
        return (
            f"k above {MOST_NEIGHBOURS:,} needs the local engine, and knn or reject on the line"
            " or on spherical Gaussians"
        )
    return None
