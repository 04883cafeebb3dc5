"""What an experiment sees. It chooses the problems; the bench caches runs, `limit` has the
strategy for a limit, and `bias` the bounds."""

from collections.abc import Sequence
from typing import Any

from montecarlo.claims import limit, witness
from montecarlo.claims.bench import SHARPNESS, Bench, label
from montecarlo.claims.evidence import Skip
from montecarlo.claims.verdicts import DIRECT_TOLERANCE, LOCAL_TOLERANCE, Reading, Tolerance
from montecarlo.engines import local
from montecarlo.engines.cell import Cell
from montecarlo.engines.choice import LARGEST_SAMPLE
from montecarlo.engines.estimate import Estimate
from montecarlo.engines.result import Result
from montecarlo.language import tr
from montecarlo.sweeps.grid import cells_of
from theory import InputError, Problem, load_problem

HUGE = limit.SIZES[0]


class Lab:
    """One claim's use of a bench. `tried` lists the problems that its checks were about."""

    def __init__(self, bench: Bench, own: Problem | None) -> None:
        self.bench, self.own, self.tried = bench, own, dict[str, None]()
        self.rng, self.seed = bench.rng, bench.seed
        self.screening = bench.screening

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
            se = min(most, 1) / SHARPNESS  # a tolerance may be a share alone
            work = {"se": se, "share": share / SHARPNESS, "watched": (measure,)}
            options = work | options
        result = _only(self.sweep(problem, rule, n, **options))
        _check_measure(result.cell, measure, list(result.measures))
        return Reading(label(result.cell, measure), result.measures[measure], tolerance)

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
        cell = self._cell(problem, rule, measure, options)
        return limit.readings(self.bench, cell, measure, effect, engine != "local")

    def witness(
        self, problem: str | Problem, rule: Any, *, measure: str = "error", **options: Any
    ) -> list[Reading]:
        """The limit of a vote, or of editing with ratio inf, by counting the real rule's errors."""
        cell = self._cell(problem, rule, measure, options)
        if "local" not in cell.rule.engines:
            raise InputError("a witness serves knn and reject, and editing with ratio inf")
        if cell.vote.weights == "distance" or (cell.vote.all_tied and cell.problem.has_atoms):
            raise InputError("a close-up keeps neither distances nor ties; use lab.limit")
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
        return not local.refusal(cells_of(problem, rule, n=n, **options)[0])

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
        raise InputError(f"{cell.rule} has no measure {measure!r} here: use {', '.join(known)}")
