"""The direct engine: draw whole samples, train on each, and score fresh queries.

It uses no formula that is being checked. Its independent unit is a training sample. Small samples
come many to a block, so that Python's overhead is shared.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from montecarlo.engines import starvation, unmet
from montecarlo.engines.cell import Cell, Precision, Scores
from montecarlo.engines.estimate import Moments
from montecarlo.engines.starvation import Shortage
from montecarlo.engines.unmet import Unmet
from montecarlo.limits import MOST_NEIGHBOURS
from theory.basics import Array, InputError, Integral, once
from theory.distributions import Mixture
from theory.distributions.proposal import Weighted, errors_are_rare, for_queries
from theory.linear import has_exact_error

BLOCK_POINTS = 52_000
LARGE_SAMPLE = 4000
MOST_REPLICATES = 512
FEW_QUERIES = 10  # points for each
LEAST_UNITS = 24  # before a run may stop: fewer would too often stop on a lucky variance


class Trial:
    """A block of replicates, their rows one after another. Nothing is drawn until it is needed.

    The samples depend on the problem, n and the precision, so all rules are tried on the same ones,
    unless starved samples are drawn apart.
    """

    def __init__(
        self, cell: Cell, precision: Precision, block: int, starved: Shortage | None = None
    ) -> None:
        self.problem, self.n, self._fixed = cell.problem, cell.n, cell.fixed_counts
        self.each, self.replicates = queries_each(cell, precision), units(cell, precision, block)
        self._first, self._precision = block * _block_size(cell, self.each), precision
        self.counted = cell.counted
        self._seeks_errors = _seeks_errors(cell, precision)
        self.shortages, self._starved = _shortages(cell, precision), starved

    def stream(self, purpose: str, first: int | None = None) -> np.random.Generator:
        first = self._first if first is None else first
        return self._precision.stream(self.problem.digest, self.n, first, purpose)

    def stream_of(self, replicate: int, purpose: str) -> np.random.Generator:
        starved = self._starved.needed if self._starved else 0
        return self.stream(f"{purpose} {starved}", self._first + replicate)

    @property
    def sample(self) -> tuple[Array, Array]:
        return self._drawn[:2]

    @property
    def sample_weights(self) -> Array:
        return self._drawn[2]

    @once
    def _drawn(self) -> tuple[Array, Array, Array]:
        purpose = f"fewer than {self._starved.needed}" if self._starved else "sample"
        rng, weights = self.stream(purpose), np.zeros(self.replicates)
        if self._fixed:
            mixture = self.problem.mixture
            counts = np.diff(np.round(np.r_[0, np.cumsum(mixture.priors)] * self.n)).astype(int)
            y = np.repeat(np.arange(mixture.classes, dtype=np.int16), counts)
            y = rng.permuted(np.tile(y, (self.replicates, 1)), axis=1).ravel()
            x = mixture.sample_given(y, rng)
        elif self.shortages:
            counts, weights = starvation.draw_counts(
                self.shortages, self._starved, self.replicates, rng
            )
            which = np.tile(np.arange(counts.shape[1]), self.replicates).repeat(counts.ravel())
            which = rng.permuted(which.reshape(self.replicates, self.n), axis=1)
            x, y = self.problem.mixture.sample_from(which.ravel(), rng)
        else:
            x, y = self.problem.sample(self.replicates * self.n, rng)
        return x, y, weights

    @once
    def one_class(self) -> Array:
        y = self.stacked(self.sample[1])
        return y.min(axis=1) == y.max(axis=1)

    @once
    def asked(self) -> Weighted:
        """The queries, their weights if they have any, and the chances of their labels: the
        posterior, or where errors are counted the label that was drawn."""
        from montecarlo.engines.exponential import exp  # loads numba

        rng, count = self.stream("queries"), self.replicates * self.each
        if self.counted:
            x, y = self.problem.sample(count, rng)
            return Weighted(x, np.empty(0), np.eye(self.problem.classes)[y])
        if self._seeks_errors:
            return for_queries(self.problem.mixture).draw(count, rng, exp)
        x = self.problem.queries(count, rng)
        if not isinstance(law := self.problem.law, Mixture):
            return Weighted(x, np.empty(0), self.problem.posterior(x))
        return Weighted(x, np.empty(0), law.posterior(x, exp))

    @property
    def queries(self) -> Array:
        return self.asked.x

    def stacked(self, rows: Array) -> Array:
        """Rows of the block, with the replicate as a new first axis."""
        return rows.reshape(self.replicates, -1, *rows.shape[1:])

    def __iter__(self) -> Iterator[tuple[Array, Array, Array]]:
        """Each replicate's points, labels and queries."""
        x, y = self.sample
        return zip(self.stacked(x), self.stacked(y), self.stacked(self.queries), strict=True)

    def share(self, values: Array) -> Array:
        """Each replicate's mean of a value for each query."""
        weights = self.asked.weights
        return self.stacked(values * weights if len(weights) else values).mean(axis=1)

    def errors(self, decided: Array) -> Array:
        """Each replicate's error; a reject is none."""
        right = self.asked.posterior[np.arange(len(decided)), decided]
        return self.share(np.where(decided < 0, 0, 1 - right))


def simulate(cells: Sequence[Cell], precision: Precision, block: int) -> Moments:
    """One block of replicates, for cells that are kin."""
    trial = Trial(cells[0], precision, block)
    ordinary = _paired_scores(trial, cells)
    scores = [
        {measure: values.astype(float) for measure, values in own.items()} for own in ordinary
    ]
    for shortage in trial.shortages:
        starved = Trial(cells[0], precision, block, shortage)
        if queries_scored(cells[0], precision):
            vars(starved)["asked"] = trial.asked
        for total, usual, rare in zip(
            scores, ordinary, _paired_scores(starved, cells), strict=True
        ):
            for measure in total:
                total[measure] += starved.sample_weights * (1.0 * rare[measure] - usual[measure])
    return Moments.of(scores)


def _paired_scores(trial: Trial, cells: Sequence[Cell]) -> list[Scores]:
    scores = _scores(trial, cells)
    if versus := cells[0].versus:
        (baseline,) = _scores(trial, [versus])
        scores = [own | {"difference": own["error"] - baseline["error"]} for own in scores]
    return scores


def kin(cell: Cell, precision: Precision) -> object:
    """The same for all cells that one run can serve."""
    shared = dict.fromkeys(cell.rule.shared, 0)
    return replace(cell, **shared), _shortages(cell, precision)  # type: ignore[arg-type]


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


def _scores(trial: Trial, cells: Sequence[Cell]) -> list[Scores]:
    assert cells[0].rule.direct
    return cells[0].rule.direct(trial, cells)


def queries_each(cell: Cell, precision: Precision) -> int:
    """As many as there are points, unless the fewest replicates would then be needlessly exact."""
    if precision.se is None:
        return precision.queries
    return min(max(cell.n, 32), max(int(0.002 / precision.se**2), 1024), 2**20)


def queries_scored(cell: Cell, precision: Precision) -> int:
    """None are, where each trained rule's error is known exactly."""
    exact = cell.rule.linear and has_exact_error(cell.problem) and not cell.counted
    return 0 if exact else queries_each(cell, precision)


def units(cell: Cell, precision: Precision, block: int) -> int:
    """The replicates in a block; 0 once a fixed amount of work is done."""
    full = _block_size(cell, queries_each(cell, precision))
    return full if precision.se else min(max(precision.repeats - block * full, 0), full)


def _block_size(cell: Cell, queries: int) -> int:
    """How many replicates fit in the cache together, and are worth a block's overhead."""
    size, d = max(cell.n, queries), cell.problem.dim
    if cell.n > FEW_QUERIES * queries:  # then a sample is soon done
        return min(max(4 * BLOCK_POINTS // (size * (1 + d // 12)), 1), 4 * MOST_REPLICATES)
    # Large samples off the line are slow to search, and a few of them should still share the cores.
    weight = size * max(1 + d // 12, min(d, 6) if size > LARGE_SAMPLE else 1)
    return min(max(BLOCK_POINTS // weight, 1), MOST_REPLICATES)


def controls(cell: Cell, precision: Precision) -> dict[str, Integral]:
    """This engine subtracts no control variate."""
    return {}


def unseen(cell: Cell, precision: Precision, count: float) -> Unmet:
    """What the spread of this many units cannot show."""
    whole_query = 1 / queries_each(cell, precision) + 1 / cell.n
    samples = unmet.rare_samples(cell, count, whole_query, _shortages(cell, precision))
    samples += starvation.NEGLIGIBLE  # which is also about the rounding of a score
    return Unmet(samples, *unmet.rare_votes(cell, count, _grain(cell, precision)))


def unit_seconds(cell: Cell, precision: Precision) -> float:
    """A fixed, rough formula for one replicate's time on one core."""
    d, each = cell.problem.dim, queries_scored(cell, precision)
    search = min(cell.n * (d + 4) / 100, 15 * 1.8 ** min(d, 40) * (1 + cell.k / 10) ** 0.6)
    return 1e-9 * (cell.n * (10 + 10 * d) + each * (10 + 5 * d + 8 * cell.k + search))


def units_needed(cell: Cell, precision: Precision) -> float:
    if precision.se is None:
        return precision.repeats
    return max(
        (0.05 / queries_each(cell, precision) + 0.02 / cell.n) / precision.se**2, LEAST_UNITS
    )


def memory(cell: Cell, precision: Precision) -> float:
    """The most bytes that one replicate needs."""
    problem, n = cell.problem, cell.n * bool(cell.versus or cell.rule.name != "bayes")
    densities = len(getattr(problem.law, "components", ())) + problem.classes
    per_query = 50 + 32 * problem.dim + 16 * densities
    return n * (60 + 32 * problem.dim) + queries_each(cell, precision) * per_query + 3000 * cell.k


def check(cell: Cell) -> None:
    """Refuse a cell that this engine cannot serve."""
    if np.inf in (cell.ratio, cell.versus and cell.versus.ratio):
        raise InputError("ratio inf needs the local engine; on the direct one, use a large ratio")
    if max(cell.k, cell.versus.k if cell.versus else 0) > MOST_NEIGHBOURS:
        raise InputError(
            f"k above {MOST_NEIGHBOURS:,} needs the local engine, and knn or reject on the line"
            " or on spherical Gaussians"
        )
