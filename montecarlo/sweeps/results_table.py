"""Rows as CSV text and back, such that a spreadsheet takes no name for a formula."""

import csv
import io
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from montecarlo.limits import as_typed
from montecarlo.sweeps.rows import CELL, COLUMNS, FORMAT, RUN, Row
from theory.basics import InputError

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


class Table(NamedTuple):
    columns: list[str]
    fields: list[list[str]]  # as they stand in the file
    rows: list[Row]


def field(value: Any) -> str:
    if isinstance(value, str):
        mistakable = value.startswith(FORMULA_STARTS) or value == "NA" or value != value.strip()
        return "'" + value if mistakable else value
    return "" if value is None else str(value)


def csv_line(fields: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(fields)
    return line.getvalue().removesuffix("\r\n") + "\n"


def csv_text(rows: list[Mapping[str, Any]] | list[Row]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = (csv_line(field(row.get(column)) for column in columns) for row in rows)
    return csv_line(columns) + "".join(lines)


def read_table(path: Path) -> Table:
    """A results file, also after a spreadsheet has saved it again."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = list(enumerate(csv.reader(file), 1))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (UnicodeDecodeError, csv.Error):
        raise InputError(f"{path} is not a CSV file in UTF-8; save it as one") from None
    lines = [(number, fields) for number, fields in lines if any(map(str.strip, fields))]
    columns = [column.strip() for column in lines[0][1]] if lines else []
    if len(columns) == 1 and "error_se" in columns[0]:
        raise InputError(f"{path} does not part its columns with commas; save it with commas")
    if missing := [column for column in ("format", *CELL, "error", *RUN) if column not in columns]:
        raise InputError(f"{path} is not a bayesgap results file: no {missing[0]!r} in its header")
    if repeated := [column for column in COLUMNS if columns.count(column) > 1]:
        raise InputError(f"{path} has two columns named {repeated[0]!r}")
    rows = [_row(columns, fields, f"{path}, line {number}") for number, fields in lines[1:]]
    return Table(columns, [fields for _, fields in lines[1:]], rows)


def _row(columns: list[str], fields: list[str], place: str) -> Row:
    if len(fields) != len(columns):
        raise InputError(f"{place} has {len(fields)} fields, but there are {len(columns)} columns")
    row: Row = dict.fromkeys(COLUMNS)
    for column, text in zip(columns, fields, strict=True):
        if text and (kind := COLUMNS.get(column)):
            try:
                row[column] = _value(kind, text)
            except (ValueError, KeyError, OverflowError):
                raise InputError(f"{place}: {column} cannot be {text!r}") from None
    if row["format"] != FORMAT:
        raise InputError(f"{place} is in the format {row['format']!r}, and this reads {FORMAT}")
    if blank := [column for column in ("problem", "rule", "n", "error") if row[column] is None]:
        raise InputError(f"{place} has no {blank[0]}")
    return row


def _value(kind: type, text: str) -> Any:
    if kind is str and text.startswith("'"):
        return text[1:]
    if (text := text.strip()) in ("", "NA"):  # as R writes an empty field
        return None
    if kind is str:
        return text
    if kind is bool:
        return {"true": True, "false": False}[text.lower()]
    number = float(text)
    if math.isnan(number) or (kind is int and number != int(number)):
        raise ValueError(text)
    return as_typed(number) if kind is int else number
