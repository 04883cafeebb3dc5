"""The rows of a sweep: which columns there are, and what goes in them."""

from collections.abc import Collection, Iterable
from functools import cache, lru_cache
from importlib.metadata import version
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from montecarlo.engines.cell import Cell, Precision
from montecarlo.engines.choice import ENGINES
from montecarlo.engines.result import Result
from montecarlo.rules.parameters import USUAL, parameters_of
from montecarlo.rules.rule import Rule
from theory import InputError, Problem
from theory.settings import written

Row = dict[str, Any]
Key = tuple[Any, ...]
FORMAT = "bayesgap-sweep-1"
PARTS = ("", "_se", "_low", "_high")
INTERVALS = ("error", "reject", "accepted_error", "difference")
LATER = ("excess", "risk")  # with intervals too, but not in every file
OF_A_LOSS = ("bayes_risk", "theory_risk")
RANGES = {"difference": (-1.0, 1.0), "excess": (-1.0, 1.0), "risk": (0.0, np.inf)}
MOST_PLURALITY = 5000  # votes among many classes, whose limit is worth a sweep's wait

# These say which cell a row is, and which run it came from.
CELL = {"problem": str, "rule": str, "n": int, "k": int, "m": int, "quorum": int, "ratio": float}
CELL |= {"parts": int, "settings": str}
RUN = {"engine": str, "seed": int, "target_se": float, "target_of": str}
RUN |= {"repeats": int, "queries": int}
RUN |= {"counts": str, "versus": str, "problem_id": str, "rule_id": str}
# Every results file has these. What else is swept or measured gets a column when it is needed.
COLUMNS: dict[str, type] = {
    **CELL,
    **{name + part: float for name in INTERVALS for part in PARTS},
    **{name + part: float for name in ("kept", "updates", "converged") for part in ("", "_se")},
    "collapsed": int,
    "bayes": float,
    "theory": float,
    "theory_reject": float,
    "theory_upper": float,
    "theory_applies": bool,
    "method": str,
    "samples": int,
    "queries_each": int,
    **RUN,
    "version": str,
    "format": str,
}
BLANK: Row = dict.fromkeys(COLUMNS)
_identifying = itemgetter(*CELL, *RUN)


def describe(cell: Cell) -> Row:
    """The columns that name a cell."""
    settings, declared = dict(cell.rule.settings), parameters_of(type(cell.rule))
    usual = {key: settings.pop(key, None) if key in declared else None for key in USUAL}
    named = {"problem": cell.problem.name, "rule": str(cell.rule), "n": cell.n or None}
    swept = {
        f"{key}_setting" if key in (*COLUMNS, *LATER) else key: v for key, v in cell.grid.items()
    }
    return named | usual | {"settings": written(dict(sorted(settings.items()))) or None} | swept


def identify(cell: Cell, precision: Precision) -> Row:
    """The columns that it takes to repeat a row."""
    versus = cell.versus
    return describe(cell) | {
        "engine": cell.engine,
        "seed": precision.seed,
        "target_se": precision.share if precision.of_excess else precision.se,
        "target_of": "excess" if precision.of_excess else None,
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
    values = _identifying(row)[: None if ids else -2]
    return tuple([f"{value:.9g}" if isinstance(value, float) else value for value in values])


def row_of(result: Result, identified: Row) -> Row:
    cell, estimates = result.cell, result.measures
    row = BLANK | identified
    for name, estimate in estimates.items():
        if name in (*INTERVALS, *LATER):
            least, most = RANGES.get(name, (0.0, 1.0))
            for part, end in zip(PARTS[2:], estimate.interval(), strict=True):
                row[name + part] = min(max(end, least), most)
        if name == "collapsed":
            row[name] = round(estimate.value * result.units)
        else:
            row[name], row[f"{name}_se"] = estimate.value, float(estimate.se)
    slow = cell.vote.k > MOST_PLURALITY and cell.problem.classes > 2 and not cell.vote.quorum
    limits = {} if slow else _limits(cell.rule, cell.problem)
    row |= limits
    if applies := bool(limits) and cell.rule.limit_applies(cell.problem, cell.n):
        row["theory_upper"] = _upper_bound(cell.rule, cell.problem)
    if cell.problem.loss:
        row.setdefault("theory_risk", None)
        row["bayes_risk"] = float(cell.problem.bayes_risk.value)
    row |= ENGINES[cell.engine].work(cell, result.precision, result.units)
    return row | {
        "bayes": float(cell.problem.bayes.value),
        "theory_applies": applies,
        "method": cell.rule.method(cell.n, cell.problem.dim),
        "samples": result.units,
        "version": this_version(),
        "format": FORMAT,
    }


@lru_cache(maxsize=1024)
def _limits(rule: Rule, problem: Problem) -> dict[str, float]:
    cell = Cell(problem, rule)
    try:
        limit = cell.textbook_limit()
    except InputError:  # as for Fisher's rule on classes with no variance
        return {}
    names = ("theory" if rate == "error" else f"theory_{rate}" for rate in cell.rates)
    return dict(zip(names, np.ravel(limit.value).tolist(), strict=True)) if limit else {}


@lru_cache(maxsize=1024)
def _upper_bound(rule: Rule, problem: Problem) -> float | None:
    upper = rule.bounds(problem, None).get("upper")
    return None if upper is None else float(upper)


def further_columns(cell: Cell) -> tuple[str, ...]:
    """Those of its results that not every file has."""
    return _further_columns(tuple(cell.rule.measures), bool(cell.problem.loss))


@cache
def _further_columns(measures: tuple[str, ...], has_loss: bool) -> tuple[str, ...]:
    columns = [name + part for name in (LATER if has_loss else LATER[:1]) for part in PARTS]
    columns += [name + part for name in measures for part in PARTS[:2]]
    return *columns, *(OF_A_LOSS if has_loss else ())


def results_among(names: Collection[str]) -> list[str]:
    """Those columns that hold results, in their order."""
    measures = sorted(
        {*LATER, *(name.removesuffix("_se") for name in names if name.endswith("_se"))}
    )
    return [c for c in (*(m + part for m in measures for part in PARTS), *OF_A_LOSS) if c in names]


def aligned(rows: list[Row], usual: Iterable[str] = COLUMNS) -> list[Row]:
    """With the same columns in all, and each further one beside its like."""
    columns, found = list(usual), dict.fromkeys(chain.from_iterable(rows))
    results = results_among(more := [name for name in found if name not in columns])
    for name in [name for name in more if name not in results] + results:
        columns.insert(columns.index("bayes" if name in results else "settings"), name)
    blank = dict.fromkeys(columns)
    return [blank | row for row in rows]


@cache
def this_version() -> str:
    return version("bayesgap")
