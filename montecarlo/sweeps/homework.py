"""The rows of `bayesgap theory` with no rule: what a course asks about a problem, by name."""

from collections.abc import Iterator
from typing import Any

import theory
from montecarlo.language import tr
from montecarlo.sweeps.grid import cells_of, listed, report_skipped
from montecarlo.sweeps.rows import Row
from theory import InputError, Integral, Problem

Answer = tuple[str, str, Integral]  # a name, a formula and a value


def named_quantities(problem: Any, n: Any = None, grid: Any = None, **options: Any) -> list[Row]:
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"{given[0]} is a parameter of a rule: name one, such as knn")
    rows, faults = [], []
    for cell in cells_of(problem, "bayes", grid):
        answers: list[tuple[int | None, Answer]] = [
            (None, each) for each in limits_by_name(cell.problem)
        ]
        for size in (each.n for each in cells_of(cell.problem, "knn", n=listed(n))) if n else ():
            try:
                answers += [(size, each) for each in _finite(cell.problem, size)]
            except InputError as fault:
                faults.append(str(fault))
        rows += [
            {"problem": cell.problem.name, **cell.grid, "quantity": name, "n": size}
            | {"value": float(value), "accuracy": accuracy, "formula": formula}
            for size, (name, formula, (value, accuracy)) in answers
        ]
    report_skipped(list(dict.fromkeys(faults)), len(rows))
    return [{name: row.get(name) for name in max(rows, key=len)} for row in rows]


def limits_by_name(problem: Problem) -> Iterator[Answer]:
    bayes, classes = problem.bayes, problem.classes
    upper = Integral(theory.cover_hart(bayes.value, classes), 2 * bayes.accuracy)
    yield tr("Bayes error"), "P* = E[1 − max η_i]", bayes
    yield tr("1-NN limit"), "P = E[1 − Σ η_i²]", problem.expect(theory.nn_error)
    yield tr("Cover-Hart lower bound"), "P* ≤ P", bayes
    yield tr("Cover-Hart upper bound"), f"P ≤ P*(2 − cP*/(c − 1)), c = {classes}", upper
    if problem.label_noise:
        noisy = problem.expect(theory.noisy_nn_error, problem.label_noise)
        yield tr("1-NN limit with label noise"), "P + ε(1 − cP/(c − 1))", noisy
    if problem.loss:
        yield tr("Bayes risk"), "R* = E[min_j Σ η_i L_ij]", problem.bayes_risk
        yield tr("1-NN risk"), "R = E[Σ η_i η_j L_ij]", problem.expect(theory.nn_risk, problem.loss)


def _finite(problem: Problem, n: int) -> Iterator[Answer]:
    clean = theory.finite_knn_error(problem.but(label_noise=0), n)
    yield "1-NN error", "P_N = E[1 − Σ η_i(X) η_i(X′)], X′ nearest", clean
    if problem.label_noise:
        noisy = theory.finite_knn_error(problem, n)
        yield "1-NN error with label noise", "P_N + ε(1 − cP_N/(c − 1))", noisy
