"""Running simulations for a verification: each only once, within a budget, and with progress."""

import copy
from collections.abc import Callable, Hashable
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np

from montecarlo.engines.cell import Cell, Precision, Scores
from montecarlo.engines.choice import with_engine
from montecarlo.engines.estimate import Estimate, Moments, Sums
from montecarlo.engines.result import Result
from montecarlo.language import power, tr
from montecarlo.limits import SMALLEST_SE
from montecarlo.sweeps.grid import cells_of, precision_of
from montecarlo.sweeps.runner import results
from montecarlo.sweeps.workers import Workers
from theory import Array, Problem
from theory.distributions import Mixture
from theory.distributions.proposal import Weighted, for_queries

# Standard errors to a tolerance. An interval that holds together with a few hundred others, at
# every checkpoint, reaches about 5 of them; a true statement then fails only 5 more away.
SHARPNESS = 10
BUDGET = 8.0  # for one cell, in seconds of one core; a check that needs more is left inconclusive
BLOCK, MOST_BLOCKS = 2**14, 128  # of points, for an average that is not a cell's


class Bench:
    def __init__(
        self, seed: int, pool: Workers, say: Callable[[str], object], budget: float = BUDGET
    ) -> None:
        self.seed, self.pool, self.say, self.budget = seed, pool, say, budget
        self.screening = budget < BUDGET  # a search's first look, which counts no errors
        self._results: dict[tuple[Cell, Precision], Result] = {}
        self._blocks: dict[tuple[Hashable, int], Moments] = {}
        self._posteriors: dict[tuple[str, int], tuple[Array, Array]] = {}

    def saying(self, say: Callable[[str], object]) -> Bench:
        """The same bench and results, which tells another of its progress."""
        other = copy.copy(self)
        other.say = say
        return other

    def rng(self, *key: object) -> np.random.Generator:
        return Precision(seed=self.seed).stream(*key)

    def sweep(
        self,
        problem: str | Problem,
        rule: Any,
        n: Any,
        *,
        se: float | None = None,
        repeats: int | None = None,
        queries: int | None = None,
        engine: str = "direct",
        versus: Any = None,
        fixed_counts: bool = False,
        counted: bool = False,
        gap: bool = False,
        share: float = np.inf,
        watched: tuple[str, ...] = ("error",),
        **options: Any,
    ) -> list[Result]:
        """As `montecarlo.sweep`, in the order of the grid."""
        asked = precision_of(se and max(se, SMALLEST_SE), repeats, queries, self.seed)
        precision = replace(asked, watched=watched, share=share, budget=self.budget)
        manner = {"fixed_counts": fixed_counts, "counted": counted, "gap": gap}
        cells = [
            with_engine(cell, engine, precision, **manner)
            for cell in cells_of(problem, rule, versus=versus, n=n, **options)
        ]
        if missing := [cell for cell in cells if (cell, precision) not in self._results]:
            self.say(doing := label(missing[0]))
            found = results(missing, precision, self.pool, lambda: self.say(doing))
            self._results |= {(cell, precision): result for cell, result in found.items()}
        return [self._results[cell, precision] for cell in cells]

    def run(self, cell: Cell, n: int, **work: Any) -> Result:
        """A cell's rule on its problem, at this n."""
        (result,) = self.sweep(cell.problem, cell.rule, n, **work)
        return result

    def average(
        self,
        key: Hashable,
        block: Callable[[int, np.random.Generator], Scores],
        measure: str,
        se: Callable[[float], float],
    ) -> Estimate:
        """The mean of a measure over numbered blocks of units, to a standard error that may depend
        on that mean. A first block tells how many are needed, and is then put aside."""
        pilot = self._sums(key, block, range(1))
        noise, target = pilot.se(measure), se(pilot.mean(measure))
        most = max(int(MOST_BLOCKS * self.budget / BUDGET), 1)
        count = min(ceil((noise / target) ** 2), most) if noise and target else 1
        sums = self._sums(key, block, range(1, 1 + count))
        return Estimate(sums.mean(measure), sums.se(measure), sums.units - 1)

    def _sums(self, key: Hashable, block: Callable[..., Scores], numbers: range) -> Sums:
        def simulate(number: int) -> Moments:
            return Moments.of([block(number, self.rng(key, number))])

        missing = [number for number in numbers if (key, number) not in self._blocks]
        for number, moments in zip(missing, self.pool.executor.map(simulate, missing), strict=True):
            self._blocks[key, number] = moments
        found = [self._blocks[key, number] for number in numbers]
        return Sums(found[0].measures, np.sum([moments.sums[0] for moments in found], axis=0))

    def posteriors(self, problem: Problem, block: int) -> tuple[Array, Array]:
        """The weights and posteriors of a numbered block of queries, which checks may share."""
        if (key := (problem.digest, block)) not in self._posteriors:
            self._posteriors[key] = queries_of(problem, BLOCK, self.rng("posteriors", *key))[1:]
        return self._posteriors[key]


def queries_of(problem: Problem, count: int, rng: np.random.Generator) -> Weighted:
    """Weighted queries, with the rare ones drawn on purpose where the densities are known."""
    if isinstance(problem.law, Mixture):
        return for_queries(problem.law).draw(count, rng)
    x = problem.queries(count, rng)
    return Weighted(x, np.ones(count), problem.posterior(x))


def label(cell: Cell, measure: str = "error", how: str = "") -> str:
    """Such as "gaussians: knn, k = 3, N = 10⁴, direct"."""
    parts = [str(cell.rule), *(f"{key} = {_shown(v)}" for key, v in cell.rule.settings.items())]
    engine = tr("local") if cell.engine == "local" else tr("direct")
    parts += [how] if how else [f"N = {power(cell.n)}", tr("counted") if cell.counted else engine]
    what = {"reject": tr("reject rate"), "kept": tr("share kept")}
    what["difference"] = tr("difference in error")
    ending = f"; {what[measure]}" if measure in what else ""
    return f"{cell.problem.name}: {', '.join(parts)}{ending}"


def _shown(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
