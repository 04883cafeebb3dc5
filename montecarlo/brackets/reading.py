"""A user's data file as a DataFrame. `tables` finds its layout from its first lines, and pandas
reads the rest, which may be a million rows."""

import gzip
import io
import logging
import zlib
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
lazy from pyarrow import parquet
lazy from python_calamine import CalamineError

from montecarlo.tables import Table, decimal_mark, parse_table
from theory import InputError
from theory.text import decoded

log = logging.getLogger(__name__)
LARGEST_FILE = 2**29  # bytes, once unpacked
MOST_ROWS, MOST_COLUMNS, MOST_CELLS = 2_000_000, 1000, 25_000_000
HEAD = 2**21  # characters, which show the layout


def check_size(rows: int, columns: int) -> None:
    sizes = rows, columns, rows * columns
    limits = {"rows": MOST_ROWS, "columns": MOST_COLUMNS, "cells": MOST_CELLS}
    for size, (what, most) in zip(sizes, limits.items(), strict=True):
        if size > most:
            raise InputError(f"a table may have {most:,} {what}, not {size:,}: take a part of it")


def read_data(path: Path, label: Any) -> pd.DataFrame:
    """A label given by position also tells whether the file has a header."""
    try:
        data = _contents(path.expanduser())
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', '') or error}") from None
    if data.startswith(b"PAR1"):
        return _parquet(data, path)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        data = _first_sheet(data, path)
    try:
        text = decoded(data)[0]
    except InputError as error:
        raise InputError(f"{path} {error}") from None
    del data
    table = parse_table(_head(text).encode(), path)
    names, ends = table.header.fields, max(text.count("\n"), text.count("\r"))
    check_size(ends - table.header.number, len(names) - 1)
    headed = _has_header(table, label)
    if above := [line.text[:40] for line in table.above if any(map(str.strip, line.fields))]:
        log.warning("Left out, as lines above the table: %s", "; ".join(map(repr, above)))
    frame = _rows(text.encode(), table, table.header.number - (not headed), path)
    frame.columns = (
        [name.strip() for name in names] if headed else [f"column {i + 1}" for i in frame]
    )
    return frame


def _contents(path: Path) -> bytes:
    with path.open("rb") as file:
        unpacked = gzip.open(file) if file.peek(2).startswith(b"\x1f\x8b") else file  # noqa: SIM115
        if path.stat().st_size <= LARGEST_FILE:
            data = unpacked.read(LARGEST_FILE + 1)
            if len(data) <= LARGEST_FILE:
                return data
    raise InputError(f"{path} holds more than {LARGEST_FILE // 2**20} MB: take a part of it")


def _head(text: str) -> str:
    """Whole lines, which do not end within quotes."""
    if len(text) <= HEAD:
        return text
    head = text[: max(text.rfind("\n", 0, HEAD), text.rfind("\r", 0, HEAD))]
    return head + '"' * (head.count('"') % 2)


def _has_header(table: Table, label: Any) -> bool:
    """A class comes again further down its column, and a heading does not."""
    first, place = [field.strip() for field in table.header.fields], position(label)
    numbered = any(first == list(map(str, range(i, i + len(first)))) for i in (0, 1))
    if place is None or not -len(first) <= place < len(first) or numbered:
        return True
    below = [line.fields for line in table.below if len(line.fields) == len(first)]
    return first[place] not in {fields[place].strip() for fields in below}


def position(label: Any) -> int | None:
    """The index of a column that is given as 1, 2, … or from the end as −1, −2, …"""
    if not str(label).removeprefix("-").isdecimal() or not (place := int(label)):
        return None
    return place - (place > 0)


def _rows(data: bytes, table: Table, skipped: int, path: Path) -> pd.DataFrame:
    mark = decimal_mark(chain.from_iterable(line.fields for line in table.below))
    mark = mark or ("." if table.delimiter in ", " else None)
    width, stream = len(table.header.fields), io.BytesIO(data)
    stream.seek(len(b"".join(data[: 4 * HEAD].splitlines(keepends=True)[:skipped])))
    try:
        frame = pd.read_csv(
            stream,
            sep=r"\s+" if table.delimiter == " " else table.delimiter,
            header=None,
            names=range(width + 1),  # one spare, or a long first row would become an index
            index_col=False,
            skipinitialspace=True,
            decimal=mark or "\x01",  # with no telling what 1,234 is, it stays text
            low_memory=len(data) > 2**24,
        )
    except ValueError as error:
        raise InputError(f"{path} is not a table: {str(error).split(': ')[-1].strip()}") from None
    if (long := frame.pop(width).notna()).any():
        raise InputError(f"{path}: row {long.argmax() + 1} has more fields than the first line")
    frame.attrs["decimal"] = mark
    return frame


def _parquet(data: bytes, path: Path) -> pd.DataFrame:
    try:
        shape = parquet.read_metadata(io.BytesIO(data))
        check_size(shape.num_rows, shape.num_columns - 1)
        return pd.read_parquet(io.BytesIO(data))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}") from None


def _first_sheet(data: bytes, path: Path) -> bytes:
    """As CSV, so that its titles and header are found in the same way."""
    try:
        book = pd.ExcelFile(io.BytesIO(data), "calamine")
    except CalamineError, ValueError:
        raise InputError(f"{path} is an archive, or a workbook that cannot be read") from None
    if len(book.sheet_names) > 1:
        log.warning("Only the first sheet, %r, is read.", book.sheet_names[0])
    sheet = pd.read_excel(book, header=None, dtype=object)
    return sheet.to_csv(header=False, index=False).encode()
