"""Sweeps: simulate every cell of a grid, and keep the rows."""

import logging
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from montecarlo.engines.cell import Cell, Precision
from montecarlo.engines.result import Result
from montecarlo.sweeps.grid import ENGINES, cells_of, listed, precision_of, with_engine
from montecarlo.sweeps.results_file import results_file
from montecarlo.sweeps.rows import COLUMNS, Row, identify, identity, row_of
from montecarlo.sweeps.runner import Heartbeat, run
from montecarlo.sweeps.tables import read_table
from montecarlo.sweeps.workers import workers
from montecarlo.user_code import RuleError
from theory.basics import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger(__name__)


class SweepFailed(RuleError):
    """A user's rule failed in some cells; `rows` has those that finished."""

    def __init__(self, failures: list[RuleError], rows: list[Row]) -> None:
        more = f"\n{len(failures) - 1} more cells failed." if len(failures) > 1 else ""
        super().__init__(f"{failures[0]}{more}")
        self.rows = rows


def sweep(problem: Any, rule: Any, n: Any, **options: Any) -> "DataFrame":
    """Simulate each problem and rule at each n and option; see `sweep_rows` for the options."""
    table = data_frame(sweep_rows(problem, rule, n, **options))
    for key, values in (options.get("grid") or {}).items():
        written = {f"{key}={value}": value for value in listed(values)}
        column = [
            next((v for text, v in written.items() if f",{text}," in f",{settings},"), None)
            for settings in table["settings"]
        ]
        table[key if key not in COLUMNS else f"{key}_setting"] = column
    return table


def sweep_rows(
    problem: Any,
    rule: Any,
    n: Any,
    *,
    k: Any = None,
    m: Any = None,
    quorum: Any = None,
    ratio: Any = None,
    parts: Any = None,
    grid: Mapping[str, Any] | None = None,
    versus: Any = None,
    fixed_counts: bool = False,
    engine: str = "auto",
    se: float | None = None,
    repeats: int | None = None,
    queries: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: Any = None,
    out: Path | str | None = None,
    progress: Callable[[float, int], object] = lambda done, total: None,
) -> list[Row]:
    """One row for each valid cell, in the order of the grid.

    Problem, rule, n and the options each take one value or several. `grid` maps a rule's own
    parameters to their values, and `versus` is a rule to compare with on the same samples. Each
    cell runs until its standard errors are at most `se` (1e-3), or for `repeats` samples of
    `queries` queries. Rows already in the file `out` are not run again.
    """
    precision = precision_of(se, repeats, queries, seed)
    if n is None:
        raise InputError("a sweep needs n")
    options = {"k": k, "m": m, "quorum": quorum, "ratio": ratio, "parts": parts}
    cells = cells_of(problem, rule, grid, versus, n=n, **options)
    cells = [with_engine(cell, engine, precision, fixed_counts=fixed_counts) for cell in cells]
    keys = {cell: identity(identify(cell, precision)) for cell in cells}
    with ExitStack() as stack:
        file = (
            None if out is None else stack.enter_context(results_file(Path(out), [*keys.values()]))
        )
        rows, failures = dict(file.rows) if file else {}, []
        if rows:
            log.info("%d of the %d cells are already in %s.", len(rows), len(cells), out)
        missing = [cell for cell in cells if keys[cell] not in rows]
        pool = stack.enter_context(workers(jobs, scheduler, _most_memory(missing, precision)))
        for news in run(missing, precision, pool):
            match news:
                case Result(cell):
                    row = rows[key := keys[cell]] = row_of(news)
                    if file:
                        file.add(key, row)
                case Heartbeat(underway):
                    progress(len(rows) + underway, len(cells))
                    if file:
                        file.save_if_due()
                case _:
                    failures.append(news)
    finished = [rows[key] for key in keys.values() if key in rows]
    if failures:
        raise SweepFailed(failures, finished)
    return finished


def _most_memory(cells: list[Cell], precision: Precision) -> float:
    return max((ENGINES[cell.engine].memory(cell, precision) for cell in cells), default=1)


def read_results(path: Path | str) -> "DataFrame":
    """The table in a results file."""
    return data_frame(read_table(Path(path)).rows)


def data_frame(rows: list[Row]) -> "DataFrame":
    import pandas as pd

    columns: dict[str, Any] = {}
    for name, kind in COLUMNS.items():
        values = [row[name] for row in rows]
        if kind is not str and (None in values or max(values, default=0) >= 2**63):
            kind = float
        columns[name] = np.array(values, object if kind is str else kind)
    return pd.DataFrame(columns, copy=False)
