"""What an experiment can do: choose problems, simulate, and read off a rule's limit."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from montecarlo.claims.statement import Skip
from montecarlo.claims.verdicts import DIRECT_TOLERANCE, LOCAL_TOLERANCE, Reading, tolerance_for
from montecarlo.engines import local
from montecarlo.engines.cell import Cell, Precision
from montecarlo.engines.estimate import Estimate
from montecarlo.engines.local.surroundings import Surroundings
from montecarlo.language import power, tr
from montecarlo.sweeps.grid import cells_of, precision_of, serves_locally, with_engine
from montecarlo.sweeps.runner import results
from montecarlo.sweeps.tally import Result
from montecarlo.sweeps.workers import Workers
from theory import Problem, load_problem

HUGE = 10**12
SHARPNESS = 10  # standard errors to a tolerance, which leaves room for the widened interval
BUDGET = 8.0  # for one cell, in seconds of one core; a check that needs more is left inconclusive


class Lab:
    def __init__(self, own: Problem | None, seed: int, pool: Workers) -> None:
        self.own, self.seed, self.pool = own, seed, pool
        self._done: dict[tuple[Cell, Precision], Result] = {}

    def problems(self, *examples: str | Problem) -> list[Problem]:
        """The user's problem if there is one, and otherwise these."""
        return [self.own] if self.own else [load_problem(source) for source in examples]

    def problem(self, example: str | Problem, two_classes: bool = False) -> Problem:
        (problem,) = self.problems(example)
        if two_classes and problem.classes != 2:
            raise Skip(tr("it is about two classes"))
        return problem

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
        versus: str | None = None,
        fixed_counts: bool = False,
        control: bool = True,
        budget: float = BUDGET,
        watched: tuple[str, ...] = ("error",),
        **options: Any,
    ) -> list[Result]:
        """As `montecarlo.sweep`, in the order of the grid. No cell is run twice."""
        asked = precision_of(se, repeats, queries, self.seed)
        precision = replace(asked, watched=watched, budget=budget)
        cells = [
            with_engine(cell, engine, precision, fixed_counts=fixed_counts, control=control)
            for cell in cells_of(problem, rule, versus=versus, n=n, **options)
        ]
        missing = [cell for cell in cells if (cell, precision) not in self._done]
        for cell, result in results(missing, precision, self.pool).items():
            self._done[cell, precision] = result
        return [self._done[cell, precision] for cell in cells]

    def errors(self, problem: str | Problem, rule: Any, n: Any, **options: Any) -> list[Estimate]:
        return [result.error for result in self.sweep(problem, rule, n, **options)]

    def read(
        self,
        problem: str | Problem,
        rule: Any,
        n: int,
        *,
        tolerance: float = DIRECT_TOLERANCE,
        measure: str = "error",
        settled: bool = True,
        **options: Any,
    ) -> Reading:
        """One cell, run until it can be judged to this tolerance unless its work is given."""
        if "repeats" not in options:
            options.setdefault("se", tolerance / SHARPNESS)
            options.setdefault("watched", (measure,))
        (result,) = self.sweep(problem, rule, n, **options)
        return Reading(label(result.cell, measure), result.estimates[measure], tolerance, settled)

    def limit(
        self,
        problem: str | Problem,
        rule: Any,
        *,
        effect: float = 0,
        witness: bool = True,
        measure: str = "error",
        **options: Any,
    ) -> list[Reading]:
        """A rule's limit, read in every way that applies. `effect` is the size that is at stake.

        The local engine reads it at N = 10¹², with and without its control variate. As a witness,
        the direct engine reads it at a moderate N, less the gap that the local one finds there.
        """
        problem = load_problem(problem)
        (cell,) = cells_of(problem, rule, n=HUGE, **options)
        fine = tolerance_for(effect, LOCAL_TOLERANCE)
        coarse = tolerance_for(effect, DIRECT_TOLERANCE)
        read: Callable[..., Reading] = partial(self.read, problem, rule, measure=measure, **options)
        n = 10**4 if problem.dim <= 3 else 10**3
        if not self.reaches(problem, rule, **options):
            if cell.ratio == np.inf:
                raise Skip(tr("the local engine cannot serve this problem"))
            return [read(10 * n, tolerance=coarse, settled=is_flat(problem))]
        settled = self.drift(cell) < fine
        # Where even 10¹² points are far from the limit, more precision would change no verdict.
        far = not settled and self._visible_gap(cell) > fine
        read = partial(read, settled=settled, budget=BUDGET / 6 if far else BUDGET)
        readings = [read(HUGE, tolerance=fine, engine="local", control=c) for c in (True, False)]
        if cell.ratio == np.inf or not witness:
            return readings
        gap = read(n, engine="local", se=coarse / 15).estimate - readings[0].estimate
        if abs(gap.value) + 2 * gap.se < coarse / 6:
            return [*readings, read(n, tolerance=coarse)]
        direct = read(n, tolerance=coarse, se=coarse / 14)
        named = tr("{reading}, less the local gap to 10¹²", reading=direct.label)
        return [*readings, replace(direct, label=named, measured=direct.estimate - gap)]

    def reaches(self, problem: Problem, rule: Any = "knn", **options: Any) -> bool:
        """Whether the local engine serves this rule on this problem."""
        return serves_locally(cells_of(problem, rule, n=HUGE, **options)[0])

    def _visible_gap(self, cell: Cell) -> float:
        """How far from its limit a short local run shows the error to be, at least."""
        work = {"engine": "local", "repeats": 2, "queries": 20_000} | cell.options
        (error,), limit = (
            self.errors(cell.problem, cell.rule, cell.n, **work),
            cell.textbook_limit(),
        )
        return abs(error.value - np.ravel(limit.value)[0]) - 3 * error.se if limit else 0

    def drift(self, cell: Cell) -> float:
        """A bound on the finite-N bias: how far the posteriors of all the points that a query
        consults still are from its own."""
        rng, mixture = self.rng("drift", cell.problem.digest, cell.n), cell.problem.mixture
        around = Surroundings(mixture, cell.n, mixture.sample(2000, rng)[0], rng)
        rows = np.arange(len(around.x))
        neighbours, depth = (
            around.neighbours(rows, cell.k),
            cell.k * (1 + cell.m * bool(cell.ratio)),
        )
        *_, farthest = (neighbours.take(rows) for _ in range(depth))
        # A vote cannot tell a neighbour from its mirror image, but a judge of that neighbour can.
        seen = (
            mixture.posterior(around.x + farthest)
            if cell.ratio
            else around.label_chances(around.x, farthest)
        )
        moved = abs(seen - around.posterior).sum(axis=1) / 2
        return float(moved.mean()) * local.draws(replace(cell, ratio=cell.ratio and np.inf))


def is_flat(problem: Problem) -> bool:
    return bool(np.ptp(problem.posterior(problem.sample(1000, 0)[0]), axis=0).max() < 1e-12)


def label(cell: Cell, measure: str = "error") -> str:
    """Such as "gaussians: knn, k = 3, N = 10⁴, direct"."""
    options = (cell.options | cell.rule.keywords).items()
    parts = [cell.rule.name, *(f"{key} = {_shown(v)}" for key, v in options if v is not None)]
    engine = tr("direct") if cell.engine == "direct" else tr("local")
    parts += [f"N = {power(cell.n)}", engine if cell.control else tr("local, no control variate")]
    what = {
        "reject": tr("reject rate"),
        "kept": tr("share kept"),
        "difference": tr("excess over Bayes"),
    }
    return f"{cell.problem.name}: {', '.join(parts)}" + (
        f"; {what[measure]}" if measure in what else ""
    )


def _shown(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
