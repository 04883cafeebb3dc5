"""What an experiment can do: choose problems, simulate, and read off a rule's limit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from montecarlo.claims import limit, witness
from montecarlo.claims.bench import BUDGET, SHARPNESS, Bench, label
from montecarlo.claims.statement import Skip
from montecarlo.claims.verdicts import DIRECT_TOLERANCE, LOCAL_TOLERANCE, Reading, Tolerance
from montecarlo.engines import local
from montecarlo.engines.cell import Cell
from montecarlo.engines.estimate import Estimate
from montecarlo.engines.result import Result
from montecarlo.language import tr
from montecarlo.sweeps.grid import LARGEST_SAMPLE, cells_of, serves_locally
from theory import InputError, Problem, load_problem

HUGE = limit.SIZES[0]
NEAR_THE_LIMIT = 10**4  # points, on the line and in the plane
# By dimension, the most that a second reading of a limit, on whole samples, may cost by the
# engine's formula, which flatters the plane.
DIRECT_SECONDS = {1: 2.5, 2: 1.5}


class Lab:
    """One claim's use of a bench. `tried` lists the problems that its checks were about."""

    def __init__(self, bench: Bench, own: Problem | None) -> None:
        self.bench, self.own, self.tried = bench, own, dict[str, None]()
        self.rng, self.seed = bench.rng, bench.seed
        self.screening = bench.budget < BUDGET  # a search's first look, which counts no errors

    def problems(self, *examples: str | Problem) -> list[Problem]:
        """The user's problem if there is one, and otherwise these."""
        return [self.load(source) for source in ([self.own] if self.own else examples)]

    def problem(self, example: str | Problem, two_classes: bool = False) -> Problem:
        if two_classes and (self.own or load_problem(example)).classes != 2:
            raise Skip(tr("it is about two classes"))
        return self.problems(example)[0]

    def load(self, source: str | Problem) -> Problem:
        """This very problem, whatever the user's."""
        problem = load_problem(source)
        self.tried[problem.name] = None
        return problem

    def sweep(self, problem: str | Problem, rule: Any, n: Any, **options: Any) -> list[Result]:
        """As `montecarlo.sweep`, in the order of the grid. No cell is run twice."""
        return self.bench.sweep(self.load(problem), rule, n, **options)

    def errors(self, problem: str | Problem, rule: Any, n: Any, **options: Any) -> list[Estimate]:
        return [result.error for result in self.sweep(problem, rule, n, **options)]

    def read(
        self,
        problem: str | Problem,
        rule: Any,
        n: int,
        *,
        tolerance: float | Tolerance | None = None,
        measure: str = "error",
        **options: Any,
    ) -> Reading:
        """A statement about this n, run until it can be judged unless its work is given."""
        options.setdefault("engine", "local" if n > LARGEST_SAMPLE else "direct")
        if tolerance is None:
            is_local = options["engine"] == "local"
            tolerance = Tolerance.of(0, LOCAL_TOLERANCE if is_local else DIRECT_TOLERANCE)
        most, share = tolerance if isinstance(tolerance, Tolerance) else Tolerance(tolerance)
        if "repeats" not in options:
            work = {"se": most / SHARPNESS, "share": share / SHARPNESS, "watched": (measure,)}
            options = work | options
        result = _only(self.sweep(problem, rule, n, **options))
        _check_measure(result.cell, measure, list(result.estimates))
        return Reading(label(result.cell, measure), result.estimates[measure], tolerance)

    def limit(
        self,
        problem: str | Problem,
        rule: Any,
        *,
        effect: float = 0,
        measure: str = "error",
        engine: str = "auto",
        **options: Any,
    ) -> list[Reading]:
        """A rule's limit on each engine that can reach it, or only on the `local` one.

        `effect` is the size that is at stake.
        """
        cell, bench = self._cell(problem, rule, measure, options), self.bench
        fine, coarse = (Tolerance.of(effect, most) for most in (LOCAL_TOLERANCE, DIRECT_TOLERANCE))
        if serves_locally(cell):
            readings = [limit.locally(bench, cell, measure, fine)]
            if cell.problem.dim in DIRECT_SECONDS and engine != "local" and not self.screening:
                near = replace(cell, n=NEAR_THE_LIMIT)
                readings += limit.less_the_gap(
                    bench, near, measure, coarse, DIRECT_SECONDS[near.problem.dim]
                )
            return readings
        if cell.ratio == np.inf:
            if local.draws(cell) > local.MOST_DRAWS:
                raise Skip(tr("independent judges would take too many draws"))
            return [limit.at_each_posterior(bench, cell, measure, fine)]
        if cell.rule.linear:
            return [limit.of_a_linear_rule(bench, cell, coarse)]
        return [limit.directly(bench, cell, measure, coarse)]

    def witness(
        self, problem: str | Problem, rule: Any, *, measure: str = "error", **options: Any
    ) -> list[Reading]:
        """The limit of a vote, or of editing with ratio inf, by counting the real rule's errors."""
        cell = self._cell(problem, rule, measure, options)
        if cell.rule.local is None or (cell.rule.edits and cell.ratio != np.inf):
            raise InputError("a witness serves knn and reject, and editing with ratio inf")
        if self.screening:  # the local engine reads the same limit far sooner
            return [limit.locally(self.bench, cell, measure, witness.COUNTING)]
        return [witness.of_a_limit(self.bench, cell, measure)]

    def witnessed(
        self, problem: str | Problem, rule: Any, *, effect: float = 0, **options: Any
    ) -> list[Reading]:
        """Both the limit's readings and its witness."""
        readings = self.limit(problem, rule, effect=effect, **options)
        return readings + self.witness(problem, rule, **options)

    def reaches(self, problem: Problem, rule: Any = "knn", n: int = HUGE, **options: Any) -> bool:
        """Whether the local engine serves this rule on this problem."""
        return serves_locally(cells_of(problem, rule, n=n, **options)[0])

    def _cell(
        self, problem: str | Problem, rule: Any, measure: str, options: dict[str, Any]
    ) -> Cell:
        cell = _only(cells_of(self.load(problem), rule, n=HUGE, **options))
        _check_measure(cell, measure, cell.rates)
        return cell


def _only(found: Sequence[Any]) -> Any:
    if len(found) > 1:
        raise InputError("a reading is of one rule, with one value of each option")
    return found[0]


def _check_measure(cell: Cell, measure: str, known: Sequence[str]) -> None:
    if measure not in known:
        raise InputError(
            f"{cell.rule.name} has no measure {measure!r} here: use {', '.join(known)}"
        )
