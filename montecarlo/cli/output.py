"""Results on standard output; progress and messages on standard error."""

import json
import logging
import math
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from enum import StrEnum
from typing import Any

lazy from rich.cells import cell_len
lazy from rich.console import Console
lazy from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)

from montecarlo import typeset
lazy from montecarlo.sweeps.rows import CELL
lazy from montecarlo.tables import csv_text

# A table on the screen leaves to CSV and JSON what only serves to repeat a row.
BOOKKEEPING = {
    "seed", "target_se", "target_of", "repeats", "queries", "counts", "problem_id", "rule_id",
    "version", "format", "samples", "queries_each", "kept_se", "updates_se", "converged_se",
    "proved_se", "accepted_error_se", "accepted_error_low", "accepted_error_high", "excess_low",
    "excess_high", "risk_low", "risk_high", "theory_upper",
}  # fmt: skip
NOT_FOR_A_PAPER = ("engine", "theory_applies", "accuracy", "method")
MEASURED = ("error", "reject", "difference", "excess", "risk", "slope", "best_k", "value")
QUIET = 5  # seconds, after which a piped run says again what it is doing
LONGEST_LIST = 60  # characters of a table's `problems`; CSV and JSON have them all


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    latex = "latex"
    markdown = "markdown"


def show(rows: list[dict[str, Any]], form: Format) -> None:
    if form == Format.json:
        spelled = [{k: "inf" if v == math.inf else v for k, v in row.items()} for row in rows]
        print(json.dumps(spelled, indent=1, allow_nan=False, default=str))
    elif form == Format.table:
        _table(rows)
    else:
        text = csv_text(rows) if form == Format.csv else _for_a_paper(rows, form)
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())  # whatever the code page, so no name is lost


def _for_a_paper(rows: list[dict[str, Any]], form: Format) -> str:
    """Each estimate with its standard error, and rounded to it. What names all rows goes above."""
    names = [c for c in rows[0] if any(row[c] is not None for row in rows)]
    parts = {c + end for c in names if f"{c}_se" in names for end in ("_se", "_low", "_high")}
    names = [c for c in names if c not in {*BOOKKEEPING, *NOT_FOR_A_PAPER, *parts}]
    names = [c for c in names if c != "collapsed" or any(row[c] for row in rows)]
    columns = {name: [_typeset(row, name) for row in rows] for name in names}
    steady = [c for c in names if len(set(columns[c])) == 1 < len(rows) and c in (*CELL, "k_of_n")]
    title = ", ".join(f"{name} = {columns.pop(name)[0]}" for name in steady)
    aligns = "".join("l" if any(isinstance(row[c], str) for row in rows) else "r" for c in columns)
    lines = [[name.replace("_", " ") for name in columns], *zip(*columns.values(), strict=True)]
    if form == Format.latex:
        return typeset.latex_table(lines, aligns, title)
    return (typeset.plain(title) + "\n\n" if title else "") + typeset.markdown_table(lines, aligns)


def _typeset(row: dict[str, Any], column: str) -> str:
    value, se = row[column], row.get(f"{column}_se")
    if not isinstance(value, float):
        return _cell(column, value)
    if se is not None:
        return typeset.with_error(value, se)
    if value == math.inf or column == "ratio":
        return f"{value:g}".replace("inf", "∞")
    # An exact value is shown as finely as the estimate beside it, or as it is itself known.
    doubt = row.get("error_se") or max(row.get("accuracy") or 0, 1e-5)
    text = typeset.fixed(value, typeset.places_for(doubt))
    bracketed = column.startswith("theory") and row.get("theory_applies") is False
    return f"({text})" if bracketed else text


def remark(title: str, rows: list[dict[str, Any]]) -> None:
    """A further table, which is not among the results."""
    if rows:
        sys.stdout.flush()
        with redirect_stdout(sys.stderr):
            print(f"\n{title}")
            _table(rows)


def _table(rows: list[dict[str, Any]]) -> None:
    """Aligned columns, never cut. One that is the same in every row moves above a wide table,
    and a single wide row is turned on its side."""
    shown = [c for c in rows[0] if c not in BOOKKEEPING and any(row[c] is not None for row in rows)]
    columns = {column: [column, *(_cell(column, row[column]) for row in rows)] for column in shown}
    widths = {column: max(map(cell_len, cells)) for column, cells in columns.items()}
    if sum(widths.values()) + 2 * len(widths) > shutil.get_terminal_size((100, 24)).columns:
        if len(rows) == 1:
            print("\n".join(f"{name:<16} {value}" for name, value in columns.values()))
            return
        steady = [c for c in shown if len(set(columns[c][1:])) == 1 and not c.startswith(MEASURED)]
        if steady:
            print(", ".join(f"{column} = {columns.pop(column)[1]}" for column in steady))
    textual = {c for c in columns if any(isinstance(row[c], str) for row in rows)}
    for name, cells in columns.items():
        pads = [" " * (widths[name] - cell_len(text)) for text in cells]
        pairs = zip(cells, pads, strict=True)
        columns[name] = [text + pad if name in textual else pad + text for text, pad in pairs]
    for line in zip(*columns.values(), strict=True):
        print("  ".join(line).rstrip())


def _cell(column: str, value: Any) -> str:
    if column == "problems" and value and len(value) > LONGEST_LIST and "; " in value:
        first, *rest = value.split("; ")
        return f"{_cell(column, first)}; and {len(rest)} more"
    if column in ("n", "n_from", "n_to") and value and value > 10**15:
        return f"{value:.15g}"
    if not isinstance(value, float):
        return "" if value is None else " ".join(str(value).split())
    if column == "ratio":
        return f"{value:g}"
    small = column.endswith(("_se", "accuracy")) or 1e-15 < abs(value) < 1e-4
    return f"{value:.1e}" if small else f"{value:.6f}"


@contextmanager
def progress_bar(narrate: bool = False) -> Iterator[Callable[..., None]]:
    """Gives `advance(done, total, what)`, which draws a bar if standard error is a terminal.

    Elsewhere it says nothing, or with `narrate` a line for each step and during a long one.
    """
    if not sys.stderr.isatty():
        yield _Narrator() if narrate else lambda *_: None
        return
    doing = TextColumn("{task.description}", markup=False)  # it may hold a user's text
    columns = BarColumn(20), TaskProgressColumn(), TimeElapsedColumn(), doing
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total, what="": bar.update(
            task, completed=done, total=total, description=what
        )


class _Narrator:
    def __init__(self) -> None:
        self._step, self._spoke = -1, 0.0

    def __call__(self, done: float, total: int, what: str) -> None:
        if int(done) > self._step or time.monotonic() > self._spoke + QUIET:
            self._step, self._spoke = int(done), time.monotonic()
            print(f"[{self._step + 1}/{total}] {what}", file=sys.stderr, flush=True)


class _StandardError(logging.Handler):
    """Looks the stream up each time, since a progress bar redirects it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


@contextmanager
def messages() -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in ("theory", "montecarlo")]
    handler = _StandardError()
    for logger in loggers:
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
