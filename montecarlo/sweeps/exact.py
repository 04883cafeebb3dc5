"""The rows of `bayesgap theory`: a grid's exact values, where the theory has them."""

from typing import Any

import numpy as np

from montecarlo.engines.cell import Cell
from montecarlo.sweeps.grid import cells_of, report_skipped
from montecarlo.sweeps.homework import named_quantities
from montecarlo.sweeps.rows import CELL, Row, aligned, describe
from theory import InputError, Integral

COLUMNS = (
    *CELL, "bayes", "error", "reject", "lower", "upper", "accuracy", "root_k_bound",
    "bayes_at_least",
)  # fmt: skip


def theory_rows(problem: Any, rule: Any = None, **options: Any) -> list[Row]:
    """Each cell's limit, or its exact value at n. The options are those of a sweep.

    With no rule, the quantities that a course asks for, by name.
    """
    if rule is None:
        return named_quantities(problem, **options)
    rows, faults = [], []
    for cell in cells_of(problem, rule, **options):
        try:
            rows.append(_row(cell, exact_rates(cell)))
        except InputError as fault:
            faults.append(f"{cell}: {fault}")
    report_skipped(faults, len(rows))
    return aligned(rows, COLUMNS)


def exact_rates(cell: Cell) -> Integral:
    rule = cell.rule
    if cell.n:
        return rule.finite(cell.problem, cell.n)
    if rule.has_formula(cell.problem) and not rule.limit_applies(cell.problem, 0):
        exact = "edit-reject" if rule.rejects else "holdout"
        raise InputError(
            "this procedure's limit has no closed form; the textbook's formula is the limit of"
            f" {exact} with ratio inf, and a sweep simulates this one"
        )
    if limit := cell.textbook_limit():
        return limit
    raise InputError(
        "this rule has no exact value here; bayes, knn (but for distance weights, or many weights"
        " among many classes), reject, fisher, mse, fewest-errors and editing with ratio inf do,"
        " and a sweep simulates any"
    )


def _row(cell: Cell, rates: Integral) -> Row:
    found = dict(zip(cell.rates, np.ravel(rates.value), strict=True))
    found |= {"bayes": cell.problem.bayes.value, "accuracy": rates.accuracy}
    found["accuracy"] += cell.rule.formula_accuracy(cell.problem) * np.max(cell.problem.loss or 1)
    found["excess"] = found["error"] - found["bayes"]
    if cell.problem.loss:
        found["bayes_risk"] = cell.problem.bayes_risk.value
    found |= cell.rule.bounds(cell.problem, None if cell.n else found["error"])
    return dict.fromkeys(COLUMNS) | describe(cell) | {k: float(v) for k, v in found.items()}
