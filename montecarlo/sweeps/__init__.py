"""Sweeps: simulate every cell of a grid, and keep the rows."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from montecarlo.engines.cell import Cell, Precision
from montecarlo.engines.result import Result
from montecarlo.limits import cores
from montecarlo.sweeps.grid import ENGINES, cells_of, listed, precision_of, with_engines
from montecarlo.sweeps.results_file import results_file
from montecarlo.sweeps.results_table import ResultsTable
from montecarlo.sweeps.rows import COLUMNS, Row, identify, identity, row_of
from montecarlo.sweeps.runner import Heartbeat, probed, run
from montecarlo.sweeps.workers import workers
from montecarlo.tables import read_table
from montecarlo.user_code import RuleError
from theory import machine
from theory.basics import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger(__name__)


class SweepFailed(RuleError):
    """A user's rule failed in some cells, or nothing could be saved; `rows` has what finished."""

    def __init__(self, message: str, rows: Sequence[Row] = ()) -> None:
        super().__init__(message)
        self.rows = list(rows)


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
    with ExitStack() as stack:
        stack.enter_context(machine.limited_to(cores(jobs)))  # planning takes integrals too
        cells = cells_of(problem, rule, grid, versus, n=n, **options)
        cells = with_engines(cells, engine, precision, fixed_counts=fixed_counts)
        file = None if out is None else stack.enter_context(results_file(Path(out)))
        pool = stack.enter_context(workers(jobs, scheduler, _most_memory(cells, precision)))
        cells, failures = probed(cells, precision, pool)
        keys = {cell: identity(identify(cell, precision)) for cell in cells}
        if rows := file.stored([*keys.values()]) if file else {}:
            log.info("%d of the %d cells are already in %s.", len(rows), len(cells), out)
        for news in run([cell for cell in cells if keys[cell] not in rows], precision, pool):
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
    troubles = [str(failure) for failure in failures[:1]]
    troubles += [f"{len(failures) - 1} more cells failed."] if failures[1:] else []
    troubles += [file.unsaved] if file and file.unsaved else []
    if troubles:
        raise SweepFailed("\n".join(troubles), finished)
    return finished


def _most_memory(cells: list[Cell], precision: Precision) -> float:
    return max((ENGINES[cell.engine].memory(cell, precision) for cell in cells), default=1)


def read_results(path: Path | str) -> "DataFrame":
    """The rows of a results file, with any columns that the user has added."""
    results = ResultsTable(read_table(Path(path)), Path(path))
    table = data_frame([row for row in results.rows if row])
    for name, values in results.own_columns().items():
        table[name] = values
    return table


def data_frame(rows: list[Row]) -> "DataFrame":
    import pandas as pd

    columns: dict[str, Any] = {}
    for name, kind in COLUMNS.items():
        values = [row[name] for row in rows]
        if kind is not str and (None in values or max(values, default=0) >= 2**63):
            kind = float
        columns[name] = np.array(values, object if kind is str else kind)
    return pd.DataFrame(columns, copy=False)
