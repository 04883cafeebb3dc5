"""The rows of `bayesgap theory`: a grid's exact values, where the theory has them."""

from typing import Any

from montecarlo.engines.cell import Cell
from montecarlo.sweeps.grid import cells_of, report_skipped
from montecarlo.sweeps.rows import Row, describe
from theory import InputError, Integral, cover_hart_inverse, root_k_bound


def theory_rows(problem: Any, rule: Any, **options: Any) -> list[Row]:
    """Each cell's limit, or its exact value at n. The options are those of a sweep."""
    rows, faults = [], []
    for cell in cells_of(problem, rule, **options):
        try:
            rows.append(_row(cell, exact_rates(cell)))
        except InputError as fault:
            faults.append(f"{cell}: {fault}")
    report_skipped(faults, len(rows))
    return rows


def exact_rates(cell: Cell) -> Integral:
    rule = cell.rule
    if cell.n:
        if rule.finite is None:
            raise InputError("only bayes, knn and reject have an exact value at finite n")
        return rule.finite(cell)
    if not rule.applies(cell):
        exact = "edit-reject" if rule.rejects else "holdout"
        raise InputError(
            "this procedure's limit has no closed form; the textbook's formula is the limit of"
            f" {exact} with ratio inf, and a sweep simulates this one"
        )
    if limit := cell.textbook_limit():
        return limit
    raise InputError(
        "this rule has no exact value; bayes, knn, reject, fisher, mse, fewest-errors and editing"
        " with ratio inf do, and a sweep simulates any"
    )


def _row(cell: Cell, rates: Integral) -> Row:
    error, reject = map(float, rates.value) if cell.rule.rejects else (float(rates.value), None)
    lower, upper = cell.rule.bounds(cell) if cell.rule.bounds else (None, None)
    bayes, classes = float(cell.problem.bayes.value), cell.problem.classes
    knn_limit = cell.rule.name == "knn" and not cell.n
    return describe(cell) | {
        "bayes": bayes,
        "error": error,
        "reject": reject,
        "lower": lower,
        "upper": upper,
        "accuracy": rates.accuracy,
        "root_k_bound": float(root_k_bound(bayes, cell.k)) if knn_limit and classes == 2 else None,
        "bayes_at_least": float(cover_hart_inverse(error, classes))
        if knn_limit and cell.k == 1
        else None,
    }
