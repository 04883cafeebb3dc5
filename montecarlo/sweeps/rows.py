"""The rows of a sweep: which columns there are, and what goes in them."""

import re
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from montecarlo.engines.cell import Cell, Precision
from montecarlo.engines.choice import ENGINES
from montecarlo.engines.result import Result
from montecarlo.rules.parameters import USUAL, parameters_of
from theory import InputError
from theory.settings import written

Row = dict[str, Any]
Key = tuple[Any, ...]
FORMAT = "bayesgap-sweep-1"
INTERVALS = ("error", "reject", "accepted_error", "difference")
MOST_PLURALITY = 5000  # votes among many classes, whose limit is worth a sweep's wait

# These say which cell a row is, and which run it came from.
CELL = {"problem": str, "rule": str, "n": int, "k": int, "m": int, "quorum": int, "ratio": float}
CELL |= {"parts": int, "settings": str}
RUN = {"engine": str, "seed": int, "target_se": float, "repeats": int, "queries": int}
RUN |= {"counts": str, "versus": str, "problem_id": str, "rule_id": str}
# Every results file has these. What else is swept or measured gets a column when it is needed.
COLUMNS: dict[str, type] = {
    **CELL,
    **{name + part: float for name in INTERVALS for part in ("", "_se", "_low", "_high")},
    **{name + part: float for name in ("kept", "updates", "converged") for part in ("", "_se")},
    "collapsed": int,
    "bayes": float,
    "theory": float,
    "theory_reject": float,
    "theory_applies": bool,
    "method": str,
    "samples": int,
    "queries_each": int,
    **RUN,
    "version": str,
    "format": str,
}


def describe(cell: Cell) -> Row:
    """The columns that name a cell."""
    settings, declared = dict(cell.rule.settings), parameters_of(type(cell.rule))
    usual = {key: settings.pop(key, None) if key in declared else None for key in USUAL}
    named = {"problem": cell.problem.name, "rule": str(cell.rule), "n": cell.n or None}
    swept = {f"{key}_setting" if key in COLUMNS else key: v for key, v in cell.grid.items()}
    return named | usual | {"settings": written(dict(sorted(settings.items()))) or None} | swept


def identify(cell: Cell, precision: Precision) -> Row:
    """The columns that it takes to repeat a row."""
    versus = cell.versus
    return describe(cell) | {
        "engine": cell.engine,
        "seed": precision.seed,
        "target_se": precision.se,
        "repeats": precision.repeats or None,
        "queries": precision.queries or None,
        "counts": "fixed" if cell.fixed_counts else "random",
        "versus": versus and f"{versus}:{written(versus.settings)}".rstrip(":"),
        "problem_id": cell.problem.digest,
        "rule_id": cell.behaviour or None,
    }


def identity(row: Row, ids: bool = True) -> Key:
    """Equal for two rows of the same cell and run, even after a spreadsheet has rounded one.

    It ends with the two digests, which another version may have worked out otherwise.
    """
    values = [row[column] for column in (*CELL, *RUN)][: None if ids else -2]
    return tuple(f"{value:.9g}" if isinstance(value, float) else value for value in values)


def row_of(result: Result) -> Row:
    cell, estimates = result.cell, result.estimates
    row = dict.fromkeys(COLUMNS) | identify(cell, result.precision)
    for name, estimate in estimates.items():
        if name in INTERVALS:
            low, high = estimate.interval()
            least = -1.0 if name == "difference" else 0.0
            row[f"{name}_low"], row[f"{name}_high"] = (min(max(x, least), 1.0) for x in (low, high))
        if name == "collapsed":
            row[name] = round(estimate.value * result.units)
        else:
            row[name], row[f"{name}_se"] = estimate.value, float(estimate.se)
    slow = cell.vote.k > MOST_PLURALITY and cell.problem.classes > 2 and not cell.vote.quorum
    try:
        limit = None if slow else cell.textbook_limit()
    except InputError:  # as for Fisher's rule on classes with no variance
        limit = None
    if limit:
        row.update(zip(("theory", "theory_reject"), np.ravel(limit.value).tolist(), strict=False))
    row |= ENGINES[cell.engine].work(cell, result.precision, result.units)
    return row | {
        "bayes": float(cell.problem.bayes.value),
        "theory_applies": limit is not None and cell.rule.limit_applies(cell.problem, cell.n),
        "method": cell.rule.method(cell.n, cell.problem.dim),
        "samples": result.units,
        "version": this_version(),
        "format": FORMAT,
    }


def measure_columns(cell: Cell) -> list[str]:
    """Those of its rule's own measures."""
    return [name + part for name in cell.rule.measures for part in ("", "_se")]


def aligned(rows: list[Row], usual: Iterable[str] = COLUMNS) -> list[Row]:
    """With the same columns in all, and each further one beside its like."""
    columns = list(usual)
    more = dict.fromkeys(name for row in rows if len(row) > len(columns) for name in row)
    for name in [name for name in more if name not in columns]:
        is_measure = re.search(r"_(se|low|high)$", name) or f"{name}_se" in more
        columns.insert(columns.index("bayes" if is_measure else "settings"), name)
    return [{name: row.get(name) for name in columns} for row in rows] if more else rows


@cache
def this_version() -> str:
    return version("bayesgap")
