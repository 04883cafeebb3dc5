"""A table's lines as rows of a sweep, and new rows as lines in that table's form."""

import math
import re
from bisect import bisect
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any

from montecarlo.limits import as_typed
from montecarlo.sweeps.rows import (
    BLANK,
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
from montecarlo.tables import MISSING, Line, Table, as_field, decimal_mark, number
from theory import InputError

# A spreadsheet rounds a long number, but leaves a word alone. So this column repeats such numbers
# of a row's cell and run in hexadecimal. It is added to a file only when a row needs it.
EXACT = "exact_digits"
LONG = 10**6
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
        self.rows = [self._row(line) for line in table.below]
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

    def _row(self, line: Line) -> Row | None:
        texts = {c: line.fields[i] for c, i in self._places.items() if i < len(line.fields)}
        form, place = texts.get("format", "").strip().lower(), f"{self._path}, line {line.number}"
        cut_short = "format" not in texts and all(texts.get(c) for c in ("problem", "error_se"))
        has_id = re.fullmatch(r"p[\da-f]{15}", texts.get("problem_id", "").strip())
        if not (form.startswith("bayesgap") or has_id or cut_short):
            return None  # empty, a remark, totals, or the header again
        columns = len(self.table.header.fields)
        if (len(texts) < len(self._places) and line.fields[-1:] != [FORMAT]) or (
            form != FORMAT and len(line.fields) != columns
        ):
            raise InputError(f"{place} has {len(line.fields)} fields for {columns} columns")
        if form != FORMAT:
            raise InputError(f"{place} is in the format {form[:60]!r}, and this reads {FORMAT}")
        row = BLANK.copy()
        for column, text in texts.items():
            try:
                row[column] = _value(_kind(column), text, self._mark) if text else None
            except ValueError as error:
                raise InputError(f"{place}: {column} cannot be {text[:60]!r}: {error}") from None
        if blank := [column for column in ("problem", "rule", "n", "error") if row[column] is None]:
            raise InputError(f"{place} has no {blank[0]}")
        for column, digits in re.findall(r"(\w+)=(0x[\da-f]{1,90})\b", row.pop(EXACT, None) or ""):
            shown, exact = row.get(column), int(digits, 16)
            near = isinstance(shown, int) and abs(shown - exact) < exact / 10
            if near and "e" in texts[column].lower():
                row[column] = exact
        return row | {"format": FORMAT}

    def current(self, measures: Collection[str] = ()) -> dict[Key, Row]:
        """The rows that this version computed, with these further columns. No fix would reach
        another's."""
        places, found = self._find_columns(measures), {}
        for key, row, line in zip(self._keys, self.rows, self.table.below, strict=True):
            if key and row:
                found[key] = row
                for name in places.keys() - self._places.keys():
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
        more = [
            c for c in dict.fromkeys(c for row in new.values() for c in row) if c not in COLUMNS
        ]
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
        names = ["".join(line.fields[:1]) for line in self.table.below]
        last_name = (
            max(map(int, filter(str.isdigit, [*names, "0"]))) if self.table.row_names else None
        )
        for count, (key, row) in enumerate(new.items(), 1):
            line = self._line(row | {EXACT: exact[key]}, there, last_name and last_name + count)
            entries.append((line, row, key))
            places.append((bisect(latest, ranks[key]), ranks[key]))
        entries = [entries[i] for i in sorted(range(len(entries)), key=places.__getitem__)]
        self.table.below, self.rows, self._keys = map(list, zip(*entries, strict=True))

    def _line(self, row: Row, places: dict[str, int], name: int | None) -> Line:
        fields = [as_field(name), *[""] * (len(self.table.header.fields) - 1)]
        for column, i in places.items():
            if (value := row.get(column)) is not None:
                fields[i] = as_field(value, self._mark)
        return self.table.line(fields)


def _exact_digits(row: Row) -> str | None:
    whole = {column: row[column] for column in (*CELL, *RUN) if isinstance(row[column], int)}
    long = {
        c: value for c, value in whole.items() if value >= LONG and len(str(value).rstrip("0")) > 1
    }
    return " ".join(f"{column}={value:#x}" for column, value in long.items()) or None


@cache
def _kind(column: str) -> type:
    return COLUMNS.get(column, float if column.startswith(LATER) else str)


@lru_cache(maxsize=1024)  # most of a row repeats the one before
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
