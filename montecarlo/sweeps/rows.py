"""The rows of a sweep: which columns there are, and what goes in them."""

from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from montecarlo.engines import direct, local
from montecarlo.engines.cell import OPTIONS, Cell, Precision
from montecarlo.engines.result import Result
from theory.basics import InputError

Row = dict[str, Any]
Key = tuple[Any, ...]
FORMAT = "bayesgap-sweep-1"
INTERVALS = ("error", "reject", "accepted_error", "difference")
MOST_PLURALITY = 5000  # votes among many classes, whose limit is worth a sweep's wait
MEANS = ("kept", "updates", "converged")

# These say which cell a row is, and which run it came from.
CELL = {"problem": str, "rule": str, "n": int, "k": int, "m": int, "quorum": int, "ratio": float}
CELL |= {"parts": int, "settings": str}
RUN = {"engine": str, "seed": int, "target_se": float, "repeats": int, "queries": int}
RUN |= {"counts": str, "versus": str, "problem_id": str, "rule_id": str}
COLUMNS: dict[str, type] = {
    **CELL,
    **{name + part: float for name in INTERVALS for part in ("", "_se", "_low", "_high")},
    **{name + part: float for name in MEANS for part in ("", "_se")},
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
    settings = ",".join(f"{key}={value}" for key, value in cell.rule.keywords.items())
    named = {"problem": cell.problem.name, "rule": cell.rule.name, "n": cell.n or None}
    return named | dict.fromkeys(OPTIONS) | cell.options | {"settings": settings or None}


def identify(cell: Cell, precision: Precision) -> Row:
    """The columns that it takes to repeat a row."""
    versus = cell.versus
    settings = [] if versus is None else (versus.options | versus.rule.keywords).items()
    listed = ",".join(f"{key}={value}" for key, value in settings if value is not None)
    return describe(cell) | {
        "engine": cell.engine,
        "seed": precision.seed,
        "target_se": precision.se,
        "repeats": precision.repeats or None,
        "queries": precision.queries or None,
        "counts": "fixed" if cell.fixed_counts else "random",
        "versus": versus and f"{versus.rule.name}:{listed}".rstrip(":"),
        "problem_id": cell.problem.digest,
        "rule_id": cell.rule.digest + (versus.rule.digest if versus else "") or None,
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
    if cell.engine == "local":
        row["collapsed"] = round(local.one_class_share(cell) * result.units)
    slow = cell.k > MOST_PLURALITY and cell.problem.classes > 2 and not cell.quorum
    try:
        limit = None if slow else cell.textbook_limit()
    except InputError:  # as for Fisher's rule on classes with no variance
        limit = None
    if limit:
        row.update(zip(("theory", "theory_reject"), np.ravel(limit.value).tolist(), strict=False))
    return row | {
        "bayes": float(cell.problem.bayes.value),
        "theory_applies": limit is not None and bool(cell.rule.applies(cell)),
        "method": cell.rule.method(cell) if cell.rule.method else None,
        "samples": result.units,
        "queries_each": direct.queries_scored(cell, result.precision)
        if cell.engine == "direct"
        else 1,
        "version": this_version(),
        "format": FORMAT,
    }


@cache
def this_version() -> str:
    return version("bayesgap")
