"""Looking for a counterexample. A limit depends only on the law of the posterior, and bounds are
usually attained where it takes one value or two, so those problems come first."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from math import inf
from typing import NamedTuple

import numpy as np

from montecarlo.claims.bench import BUDGET, Bench
from montecarlo.claims.evidence import Note
from montecarlo.claims.outcome import Outcome, try_on
from montecarlo.claims.statement import Claim
from montecarlo.claims.verdicts import Check, comparisons_in
from montecarlo.engines.estimate import Estimate
from montecarlo.language import tr
from theory import InputError, Problem, load_problem
from theory.problems import BUILT_IN

SCREENING = BUDGET / 40  # seconds for a cell, when some 200 problems are tried
ZOOMS = 4  # each halves the grid's step about the best point so far
MOST_CONFIRMATIONS = 3  # for each family

Point = tuple[float, ...]


class Family(NamedTuple):
    """Built-in problems, by parameters from 0 to 1."""

    name: Callable[..., str]
    grid: tuple[list[float], ...]


def _posterior(*rest: float) -> str:
    return "/".join(f"{chance:.6g}" for chance in (1 - sum(rest), *rest))


def _spread(classes: int) -> Callable[[float], str]:
    return lambda t: f"cover-hart-upper:c={classes},bayes={t * (1 - 1 / classes) - 5e-7:.6f}"


def _two_level(first: float, second: float, share: float) -> str:
    levels = f"first={_posterior(first / 2)},second={_posterior(second / 2)}"
    return f"two-level:{levels},share={share:.6g}"


EVEN = [0.002, 0.02, *np.linspace(0.05, 1, 20).round(2).tolist()]
FAMILIES = (
    Family(lambda t: f"flat:posterior={_posterior(t / 2)}", (EVEN,)),
    Family(_two_level, ([0.1, 0.3, 0.5, 0.7, 0.9], [0, 0.4, 1], [0.1, 0.5, 0.9])),
    Family(
        lambda a, b: f"flat:posterior={_posterior(a / 2 * (1 - b / 3), a * b / 3)}",
        ([0.1, 0.3, 0.5, 0.7, 0.9, 1], [0.2, 0.6, 1]),
    ),
    Family(_spread(3), (EVEN[1::3],)),
    Family(_spread(10), (EVEN[1::3],)),
)


def search(outcome: Outcome, bench: Bench, prepare: Callable[[Problem], Problem]) -> None:
    """Add to an outcome the first counterexample that fresh draws confirm."""
    if not outcome.claim.general:
        outcome.notes.append(Note(tr("It is tied to its own example, so nothing was searched.")))
        return
    screen = _Screen(
        outcome.claim, Bench(abs(bench.seed - 1), bench.pool, bench.say, SCREENING), prepare
    )
    for name in screen.suspects():
        problem = load_problem(name)
        again = try_on(outcome.claim, bench, prepare(problem), illustrated=False)
        again.judge(comparisons_in(again.checks) * len(screen.leads))
        if again.verdict == "refuted":
            outcome.checks += again.checks
            outcome.problems = list(dict.fromkeys(outcome.problems + again.problems))
            outcome.counterexample = problem
            break
    outcome.searched = sum(lead > -inf for lead in screen.leads.values())
    outcome.screened = screen.checks
    if outcome.counterexample:
        text = tr(
            "A search found the counterexample {problem}, and fresh draws confirmed it.",
            problem=outcome.counterexample.name,
        )
    else:
        text = tr(
            "A search of {count} flat, two-level and built-in problems found no counterexample.",
            count=outcome.searched,
        )
    outcome.notes.append(Note(f"{outcome.claim.name}: {text}", headline=True))


class _Screen:
    """Quick runs of a claim, on draws of their own."""

    def __init__(self, each: Claim, bench: Bench, prepare: Callable[[Problem], Problem]) -> None:
        self._claim, self._bench, self._prepare = each, bench, prepare
        self.leads: dict[str, float] = {}  # how far each problem is past the statement
        self.checks: list[Check] = []
        self._failing: set[str] = set()

    def suspects(self) -> Iterator[str]:
        for family in FAMILIES:
            yield from self._worst(self._explore(family))
        yield from self._worst([name for name in BUILT_IN if self._lead(name) > -inf])

    def _worst(self, names: list[str]) -> list[str]:
        failing = sorted(self._failing.intersection(names), key=lambda n: (-self.leads[n], n))
        return failing[:MOST_CONFIRMATIONS]

    def _explore(self, family: Family) -> list[str]:
        """Try the grid; if nothing there fails, close in on the point that comes nearest."""
        points: dict[Point, str] = {point: family.name(*point) for point in product(*family.grid)}
        steps = np.array([np.diff(values).max() for values in family.grid])
        for _ in range(ZOOMS + 1):
            best = max(points, key=lambda point: self._lead(points[point]))
            if self._failing.intersection(points.values()) or self._lead(points[best]) == -inf:
                break
            steps = steps / 2
            for move in np.vstack([np.diag(steps), -np.diag(steps)]):
                point = tuple(np.clip(best + move, 0, 1).round(4).tolist())
                points[point] = family.name(*point)
        return [name for name in points.values() if name in self.leads]

    def _lead(self, name: str) -> float:
        if name not in self.leads:
            self._bench.say(tr("searching {problem}", problem=name))
            try:
                found = try_on(self._claim, self._bench, self._prepare(load_problem(name)), False)
            except ValueError, LookupError, ArithmeticError, AssertionError:
                # The claim ran on its own problem, so it asks for what this one lacks.
                found = Outcome(self._claim)
            if found.checks and name not in found.problems:
                raise InputError(
                    f"{self._claim.name} cannot be searched: it must take its problem from"
                    " lab.problem(...)"
                )
            self.checks += found.checks
            self.leads[name] = max(map(_past, found.checks), default=-inf)
            if any(map(_fails, found.checks)):
                self._failing.add(name)
        return self.leads[name]


def _past(check: Check) -> float:
    """How far a reading is on the wrong side, as a share of the values compared."""
    excess, size = check.excess.value, abs(check.stated.value) + abs(check.reading.estimate.value)
    wrong = {"≤": excess, "≥": -excess, "=": abs(excess)}[check.relation]
    return wrong / size if size else -1.0


def _fails(check: Check) -> bool:
    """Whether the reading, without its noise, would refute the statement."""
    bare = check._replace(
        reading=replace(check.reading, measured=check.reading.estimate.value, remainder=None)
    )
    return bare._replace(stated=Estimate(check.stated.value)).verdict(1) == "refuted"
