"""The direct engine: draw whole samples, train on each, and score fresh queries.

It uses no formula that is being checked. Its independent unit is a training sample. Small samples
come many to a block, so that Python's overhead is shared.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from montecarlo.engines.cell import Cell, Precision, Scores
from montecarlo.engines.estimate import UNMET, Moments
from theory.basics import Array, InputError
from theory.linear import has_exact_error

BLOCK_POINTS = 52_000
LEAST_UNITS = 24  # before a run may stop: fewer would too often stop on a lucky variance


class Trial:
    """A block of replicates, their rows one after another. Nothing is drawn until it is needed.

    Samples are drawn in groups whose size depends on nothing but n and d, so replicate r has the
    same sample whatever the rule, the precision or the number of repeats.
    """

    def __init__(self, cell: Cell, precision: Precision, block: int) -> None:
        self.problem, self.n, self._fixed = cell.problem, cell.n, cell.fixed_counts
        self.each, self.replicates = queries_each(cell, precision), units(cell, precision, block)
        self._full = _fitting(cell, self.each)
        self._first, self._precision = block * self._full, precision
        self._group = _fitting(cell, 1)

    def stream(self, purpose: str, first: int | None = None) -> np.random.Generator:
        first = self._first if first is None else first
        return self._precision.stream(self.problem.digest, self.n, first, purpose)

    @cached_property
    def sample(self) -> tuple[Array, Array]:
        skipped = self._first % self._group
        rng = self.stream("sample", self._first - skipped)
        if self._fixed:
            mixture = self.problem.mixture
            counts = np.diff(np.round(np.r_[0, np.cumsum(mixture.priors)] * self.n)).astype(int)
            y = np.repeat(np.arange(mixture.classes, dtype=np.int16), counts)
            y = rng.permuted(np.tile(y, (self._group, 1)), axis=1).ravel()
            x = mixture.sample_given(y, rng)
        else:
            x, y = self.problem.sample(self._group * self.n, rng)
        own = slice(skipped * self.n, (skipped + self.replicates) * self.n)
        return x[own], y[own]

    @cached_property
    def queries(self) -> Array:
        queries = self.problem.queries(self._full * self.each, self.stream("queries"))
        return queries[: self.replicates * self.each]

    @cached_property
    def posterior(self) -> Array:
        return self.problem.posterior(self.queries)

    def stacked(self, rows: Array) -> Array:
        """Rows of the block, with the replicate as a new first axis."""
        return rows.reshape(self.replicates, -1, *rows.shape[1:])

    def __iter__(self) -> Iterator[tuple[Array, Array, Array]]:
        """Each replicate's points, labels and queries."""
        x, y = self.sample
        return zip(self.stacked(x), self.stacked(y), self.stacked(self.queries), strict=True)

    def errors(self, decided: Array) -> Array:
        """Each replicate's error, scored against the true posterior; a reject is no error."""
        right = self.posterior[np.arange(len(decided)), decided]
        return self.stacked(np.where(decided < 0, 0, 1 - right)).mean(axis=1)


def simulate(cells: Sequence[Cell], precision: Precision, block: int) -> Moments:
    """One block of replicates, for cells that are kin."""
    trial = Trial(cells[0], precision, block)
    scores = _scores(trial, cells)
    if versus := cells[0].versus:
        (baseline,) = _scores(trial, [versus])
        scores = [own | {"difference": own["error"] - baseline["error"]} for own in scores]
    return Moments.of(scores)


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
    exact = cell.rule.linear and has_exact_error(cell.problem)
    return 0 if exact else queries_each(cell, precision)


def units(cell: Cell, precision: Precision, block: int) -> int:
    """The replicates in a block; 0 once a fixed amount of work is done."""
    full = _fitting(cell, queries_each(cell, precision))
    return full if precision.se else min(max(precision.repeats - block * full, 0), full)


def _fitting(cell: Cell, queries: int) -> int:
    """How many replicates fit in the cache together: a power of two, so that blocks tile groups."""
    weight = max(cell.n, queries) * (1 + cell.problem.dim // 12)
    return 1 << min((BLOCK_POINTS // weight or 1).bit_length() - 1, 9)


def baseline(cell: Cell, precision: Precision, count: float) -> tuple[Array, float]:
    """What to add to the mean rates, and the error that the units' spread cannot show.

    An event too rare to have been met may matter by one point's worth, or, if it is a starved
    sample, by one sample's.
    """
    weights, chances = cell.starved()
    samples = np.linalg.norm(weights * np.minimum(chances, UNMET / count)) * (
        cell.rule.name != "bayes"
    )
    return np.zeros(2), float(samples) + UNMET / (
        count * (queries_scored(cell, precision) or cell.n)
    )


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
