"""Sweeps: simulate every cell of a grid, and keep the rows."""

import inspect
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import wraps
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
lazy import pandas as pd

from montecarlo.engines.cell import Cell, Precision
from montecarlo.engines.choice import ENGINES
from montecarlo.engines.result import Result
from montecarlo.limits import cores
from montecarlo.sweeps.grid import cells_of, precision_of, with_engines
from montecarlo.sweeps.results_file import ResultsFile, results_file
from montecarlo.sweeps.results_table import ResultsTable
from montecarlo.sweeps.rows import (
    COLUMNS,
    Key,
    Row,
    aligned,
    describe,
    further_columns,
    identify,
    identity,
    results_among,
    row_of,
)
from montecarlo.sweeps.runner import Heartbeat, probed, run
from montecarlo.sweeps.workers import workers
from montecarlo.tables import read_table, records
from montecarlo.user_code import RuleError
from theory import InputError, machine

log = logging.getLogger(__name__)


class SweepFailed(RuleError):
    """A user's rule failed in some cells, or nothing could be saved; `rows` has what finished."""

    def __init__(self, message: str, rows: Sequence[Row] = ()) -> None:
        super().__init__(message)
        self.rows = list(rows)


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
    se: float | str | None = None,
    repeats: int | None = None,
    queries: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: Any = None,
    out: Path | str | None = None,
    progress: Callable[[float, int], object] = lambda done, total: None,
    **parameters: Any,
) -> list[Row]:
    """Simulate each valid cell, and give a row for each in the order of the grid.

    Problem, rule, n and the rules' parameters each take one value or several. `grid` maps any other
    parameters to their values, and `versus` is a rule to compare with on the same samples. Each
    cell runs until its standard errors are at most `se` (1e-3, or a share of the excess such as
    "5%"), or for `repeats` samples of `queries` queries.
    Rows already in the file `out` are not run again.
    """
    precision = precision_of(se, repeats, queries, seed)
    if n is None:
        raise InputError("a sweep needs n")
    options = {"k": k, "m": m, "quorum": quorum, "ratio": ratio, "parts": parts} | parameters
    with ExitStack() as stack:
        stack.enter_context(machine.limited_to(cores(jobs)))  # planning takes integrals too
        cells = cells_of(problem, rule, grid, versus, n=n, **options)
        cells = with_engines(cells, engine, precision, fixed_counts=fixed_counts)
        file = None if out is None else stack.enter_context(results_file(Path(out)))
        pool = stack.enter_context(workers(jobs, scheduler, _most_memory(cells, precision)))
        cells, failures = probed(cells, precision, pool)
        identified = {cell: identify(cell, precision) for cell in cells}
        keys = {cell: identity(row) for cell, row in identified.items()}
        if rows := _stored(file, keys) if file else {}:
            log.info("%d of the %d cells are already in %s.", len(rows), len(cells), out)
        for news in run([cell for cell, key in keys.items() if key not in rows], precision, pool):
            match news:
                case Result(cell):
                    row = rows[key := keys[cell]] = row_of(news, identified[cell])
                    if file:
                        file.add(key, row)
                case Heartbeat(underway):
                    progress(len(rows) + underway, len(cells))
                    if file:
                        file.save_if_due()
                case _:
                    failures.append(news)
    finished = aligned([rows[key] for key in keys.values() if key in rows])
    troubles = [str(failure) for failure in failures[:1]]
    troubles += [f"{len(failures) - 1} more cells failed."] if failures[1:] else []
    troubles += [file.unsaved] if file and file.unsaved else []
    if troubles:
        raise SweepFailed("\n".join(troubles), finished)
    return finished


def _as_data_frame[**P](rows_of: Callable[P, list[Row]]) -> Callable[P, pd.DataFrame]:
    @wraps(rows_of, assigned=("__doc__",))
    def sweep(*args: P.args, **options: P.kwargs) -> pd.DataFrame:
        return data_frame(rows_of(*args, **options))

    signature = inspect.signature(rows_of).replace(return_annotation="DataFrame")
    vars(sweep).update(__signature__=signature)
    sweep.__qualname__ = sweep.__name__
    return sweep


sweep = _as_data_frame(sweep_rows)


def _stored(file: ResultsFile, keys: dict[Cell, Key]) -> dict[Key, Row]:
    measures = {name for cell in keys for name in further_columns(cell)} - COLUMNS.keys()
    found, rows = file.stored([*keys.values()], measures), {}
    for cell, key in keys.items():
        if row := found.get(key):
            names = *COLUMNS, *further_columns(cell)
            own = dict(zip(names, map(row.get, names), strict=True))
            rows[key] = own | describe(cell) if cell.grid else own
    return rows


def _most_memory(cells: list[Cell], precision: Precision) -> float:
    return max((ENGINES[cell.engine].memory(cell, precision) for cell in cells), default=1)


def read_results(path: Path | str) -> pd.DataFrame:
    """The rows of a results file, with any columns that the user has added."""
    results = ResultsTable(read_table(Path(path)), Path(path))
    table, own = data_frame([row for row in results.rows if row]), results.own_columns()
    ours = results_among(own) if "excess_se" in own else []
    for name in ours:
        table.insert(table.columns.get_loc("bayes"), name, own.pop(name))
    for name, values in own.items():
        table[name] = values
    return table


def read_rows(path: Path) -> pd.DataFrame:
    """A results file, or what `theory` printed as CSV."""
    table = read_table(path)
    names = [name.strip() for name in table.header.fields]
    if "accuracy" not in names or "format" in names:
        return read_results(path)
    return pd.DataFrame(records(table, texts=("problem", "rule", "settings", "k_of_n")))


def data_frame(rows: list[Row]) -> pd.DataFrame:
    columns: dict[str, Any] = {}
    for name in rows[0] if rows else COLUMNS:
        values, kind = list(map(itemgetter(name), rows)), COLUMNS.get(name)
        if kind in (int, bool) and (None in values or max(values, default=0) >= 2**63):
            kind = float
        columns[name] = np.array(values, object if kind is str else kind) if kind else values
    return pd.DataFrame(columns, copy=False)
