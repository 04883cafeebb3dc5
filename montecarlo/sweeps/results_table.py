"""A table's lines as rows of a sweep, and new rows as lines in that table's form."""

import math
import re
from bisect import bisect
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, chain, compress, islice, zip_longest
from pathlib import Path
from typing import Any

from montecarlo.limits import as_typed
from montecarlo.sweeps.rows import (
    CELL,
    COLUMNS,
    FORMAT,
    LATER,
    PARTS,
    RUN,
    Key,
    Row,
    identity,
    this_version,
)
from montecarlo.tables import MISSING, Line, Table, as_fields, decimal_mark, number
from theory import InputError

# A spreadsheet rounds a long number, but leaves a word alone. So this column repeats such numbers
# of a row's cell and run in hexadecimal. It is added to a file only when a row needs it.
EXACT = "exact_digits"
LONG = 10**6
WHOLE = [column for column, kind in (CELL | RUN).items() if kind is int]
TRUTHS = dict.fromkeys(("true", "t", "1", "yes", "wahr", "vrai", "verdadero", "vero"), True)
TRUTHS |= dict.fromkeys(("false", "f", "0", "no", "falsch", "faux", "falso"), False)


class ResultsTable:
    """`rows` has an entry for each line below the header: None for a line of the user's own."""

    def __init__(self, table: Table, path: Path) -> None:
        self.table, self._path = table, path
        self._places = self._find_columns()
        numeric = [self._places[c] for c in self._places if COLUMNS.get(c) is float]
        lines = table.below[:1000]
        self._mark = decimal_mark(
            f for line in lines for i in numeric for f in line.fields[i : i + 1]
        )
        ours = list(map(self._is_result, table.below))
        rows = iter(self._rows(list(compress(table.below, ours))))
        self.rows = [next(rows) if is_ours else None for is_ours in ours]
        self._keys = [
            identity(row) if row and row["version"] == this_version() else None for row in self.rows
        ]

    def _find_columns(self, more: Collection[str] = ()) -> dict[str, int]:
        """By their names in any case; but a column `N` beside our `n` is the user's."""
        names, places = [name.strip() for name in self.table.header.fields], {}
        folded = [re.sub(r"[\s.-]+", "_", name.lower()) for name in names]
        # A user may have a `risk` of their own, but hardly a `risk_se` too.
        later = [name + part for name in LATER if f"{name}_se" in folded for part in PARTS]
        for column in (*COLUMNS, EXACT, *later, *more):
            spelt = names if column in names or column in {*more} - {*later} else folded
            if spelt.count(column) > 1:
                raise InputError(f"{self._path} has two columns named {column!r}")
            if column in spelt:
                places[column] = spelt.index(column)
        needed = (c for c in ("format", *CELL, "error", *RUN) if c != "target_of")
        if missing := [c for c in needed if c not in places]:
            raise InputError(
                f"{self._path} is not a bayesgap results file: no {missing[0]!r} in its header"
            )
        return places

    def _is_result(self, line: Line) -> bool:
        fields, columns = line.fields, len(self.table.header.fields)
        if len(fields) == columns and fields[self._places["format"]] == FORMAT:
            return True
        texts = {c: fields[i] for c, i in self._places.items() if i < len(fields)}
        form = texts.get("format", "").strip().lower()
        cut_short = "format" not in texts and all(texts.get(c) for c in ("problem", "error_se"))
        has_id = re.fullmatch(r"p[\da-f]{15}", texts.get("problem_id", "").strip())
        if not (form.startswith("bayesgap") or has_id or cut_short):
            return False  # empty, a remark, totals, or the header again
        if (len(texts) < len(self._places) and fields[-1:] != [FORMAT]) or (
            form != FORMAT and len(fields) != columns
        ):
            raise InputError(f"{self._place(line)} has {len(fields)} fields for {columns} columns")
        if form != FORMAT:
            raise InputError(
                f"{self._place(line)} is in the format {form[:60]!r}, and this reads {FORMAT}"
            )
        return True

    def _rows(self, lines: list[Line]) -> list[Row]:
        """They are read by column, since most columns hold few different texts."""
        header = self.table.header.fields
        fields = zip_longest(header, *(line.fields for line in lines), fillvalue="")
        texts = [column[1:] for column in islice(fields, len(header))]
        columns: dict[str, Sequence[Any]] = dict.fromkeys(COLUMNS, [None] * len(lines))
        columns |= {c: self._values(c, texts[i], lines) for c, i in self._places.items()}
        columns["format"], exact = [FORMAT] * len(lines), columns.pop(EXACT, ())
        for column in ("problem", "rule", "n", "error"):
            if None in columns[column]:
                blank = lines[columns[column].index(None)]
                raise InputError(f"{self._place(blank)} has no {column}")
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        for row, line, listed in zip(rows, lines, exact, strict=False):
            for column, digits in re.findall(r"(\w+)=(0x[\da-f]{1,90})\b", listed or ""):
                shown, whole = row.get(column), int(digits, 16)
                near = isinstance(shown, int) and abs(shown - whole) < whole / 10
                if near and "e" in line.fields[self._places[column]].lower():
                    row[column] = whole
        return rows

    def _values(self, column: str, texts: Sequence[str], lines: list[Line]) -> list[Any]:
        kind = COLUMNS.get(column, float if column.startswith(LATER) else str)
        values = dict.fromkeys(texts)
        for text in values:
            try:
                values[text] = _value(kind, text, self._mark)
            except ValueError as error:
                place = self._place(lines[texts.index(text)])
                raise InputError(f"{place}: {column} cannot be {text[:60]!r}: {error}") from None
        return list(map(values.get, texts))

    def _place(self, line: Line) -> str:
        return f"{self._path}, line {line.number}"

    def current(self, measures: Collection[str] = ()) -> dict[Key, Row]:
        """The rows that this version computed, with these further columns. No fix would reach
        another's."""
        places, found = self._find_columns(measures), {}
        further = places.keys() - self._places.keys()
        for key, row, line in zip(self._keys, self.rows, self.table.below, strict=True):
            if key and row:
                found[key] = row
                for name in further:
                    with suppress(ValueError, IndexError):  # then the column is the user's
                        value = _value(float, line.fields[places[name]], self._mark)
                        found[key] = found[key] | {name: value}
        return found

    def own_columns(self) -> dict[str, list[Any]]:
        """The user's, with a value for each result: numbers, if all are."""
        lines = [line for line, row in zip(self.table.below, self.rows, strict=True) if row]
        columns: dict[str, list[Any]] = {}
        for i, name in enumerate(self.table.header.fields):
            if i not in self._places.values() and (name := name.strip()):
                texts = ["".join(line.fields[i : i + 1]) for line in lines]
                name = f"{name}.{i}" if name in columns else name
                columns[name] = [None if text in MISSING else text for text in texts]
                if not any(re.match(r"0\d|.*_|\d{16}", text) for text in texts):  # as in a code
                    with suppress(ValueError):
                        columns[name] = [_value(float, text, self._mark) for text in texts]
        return columns

    def add(self, new: Mapping[Key, Row], ranks: Mapping[Key, int]) -> None:
        """Put each row before the first that comes later in the grid, or after the last result."""
        exact = {key: _exact_digits(row) for key, row in new.items()}
        more = [c for c in dict.fromkeys(chain.from_iterable(new.values())) if c not in COLUMNS]
        needed, there = [*COLUMNS, *more], self._find_columns(more)
        needed += [EXACT] if any(exact.values()) else []
        if lacking := [column for column in needed if column not in there]:
            self.table.add_columns(lacking)
            self._places, there = self._find_columns(), self._find_columns(more)
        end = max((i + 1 for i, row in enumerate(self.rows) if row), default=0)
        ranked = [ranks.get(key, -1) if key else -1 for key in self._keys[:end]]
        latest = list(accumulate(ranked, max))
        entries = list(zip(self.table.below, self.rows, self._keys, strict=True))
        places = [(i, math.inf) for i in range(len(entries))]
        rows = [row | {EXACT: exact[key]} if exact[key] else row for key, row in new.items()]
        entries += zip(self._lines(rows, there), new.values(), new, strict=True)
        places += [(bisect(latest, ranks[key]), ranks[key]) for key in new]
        entries = [entries[i] for i in sorted(range(len(entries)), key=places.__getitem__)]
        self.table.below, self.rows, self._keys = map(list, zip(*entries, strict=True))

    def _lines(self, rows: list[Row], places: dict[str, int]) -> list[Line]:
        columns = [[""] * len(rows)] * len(self.table.header.fields)
        if self.table.row_names:
            names = ["".join(line.fields[:1]) for line in self.table.below]
            last = max(map(int, filter(str.isdigit, names)), default=0)
            columns[0] = [str(last + count) for count in range(1, len(rows) + 1)]
        values = zip(*(map(row.get, places) for row in rows), strict=True)
        for i, own in zip(places.values(), values, strict=True):
            columns[i] = as_fields(own, self._mark)
        return [self.table.line(list(fields)) for fields in zip(*columns, strict=True)]


def _exact_digits(row: Row) -> str | None:
    large = [c for c in WHOLE if isinstance(row[c], int) and row[c] >= LONG]
    long = {c: row[c] for c in large if len(str(row[c]).rstrip("0")) > 1}
    return " ".join(f"{column}={value:#x}" for column, value in long.items()) or None


def _value(kind: type, text: str, mark: str | None) -> Any:
    if kind is int and text.isdecimal() and len(text) < 16:
        return int(text)
    if kind is str and text.startswith("'"):
        return text[1:]
    if (text := text.strip()) in MISSING:
        return None
    if kind is str:
        return text
    if kind is bool:
        if text.lower() not in TRUTHS:
            raise ValueError("it is neither true nor false")
        return TRUTHS[text.lower()]
    if kind is float:
        return number(text, mark)
    if re.fullmatch(r"[1-9]\d{0,2}[.,](?!000)\d{3}", text):  # as a fraction it would not be whole
        text = text[:-4] + text[-3:]
    if (value := number(text, mark)) % 1 != 0:
        raise ValueError("it is not a whole number")
    return as_typed(value)
