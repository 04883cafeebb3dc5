"""Tables as people save them, read into fields and written back in the same form."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from theory import InputError
from theory.text import decoded

DELIMITERS = ",;\t|"
LOOKED_AT = 50  # lines, among which the header is sought
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
MISSING = ("", "NA", "#N/A", "NaN", "nan")  # as a spreadsheet, R and NumPy write it
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?P<mark>[.,' ’\xa0\u202f])\d{3}((?P=mark)\d{3})*(?!\d)")
PLAIN = re.compile(r"-?\d+\.\d+(e[+-]\d+)?")
FRACTIONAL = re.compile(r"[+-]?\d*(?P<mark>[.,])\d+(?P<exponent>[eE][+-]?\d+)?")


class Line(NamedTuple):
    number: int
    fields: list[str]
    text: str  # as it stands in the file, without its ending


@dataclass
class Table:
    """The lines above the header, and empty ones below it, are kept so as to be written back."""

    header: Line
    above: list[Line] = field(default_factory=list)
    below: list[Line] = field(default_factory=list)
    delimiter: str = ","
    encoding: str = "utf-8"
    newline: str = "\n"
    row_names: bool = False  # R's write.table starts each row with a name, and the header with none

    @classmethod
    def empty(cls, columns: Sequence[str]) -> Table:
        return cls(Line(1, list(columns), csv_line(columns)))

    def line(self, fields: list[str]) -> Line:
        return Line(0, fields, csv_line(fields, self.delimiter))

    def add_columns(self, names: Sequence[str]) -> None:
        """After every column there is, even one with no name."""
        width = max(len(line.fields) for line in (self.header, *self.below))

        def widened(line: Line, new: list[str]) -> Line:
            more = [""] * (width - len(line.fields)) + new
            text = line.text + self.delimiter + csv_line(more, self.delimiter)
            return Line(line.number, line.fields + more, text)

        self.header = widened(self.header, list(names))
        blank = [""] * len(names)
        self.below = [widened(line, blank) if line.fields else line for line in self.below]

    def text(self) -> str:
        return "".join(line.text + self.newline for line in (*self.above, self.header, *self.below))


def read_table(path: Path) -> Table:
    try:
        return parse_table(path.expanduser().read_bytes(), path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def parse_table(data: bytes, path: Path) -> Table:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path} is a workbook or an archive; save the table as CSV")
    try:
        text, encoding = decoded(data)
        delimiter = max(DELIMITERS, key=lambda each: _fit_of(each, text))
        if _fit_of(" ", text)[0] > 2 * _fit_of(delimiter, text)[0]:  # as R's write.table parts them
            delimiter = " "
        lines = list(_lines(text, delimiter))
    except InputError as error:
        raise InputError(f"{path} {error}") from None
    filled = [sum(bool(each.strip()) for each in line.fields) for line in lines[:LOOKED_AT]]
    if not any(filled):
        raise InputError(f"{path} is not a table: it has no header")
    top = next(i for i, count in enumerate(filled) if count > max(filled) / 2)
    ending = re.search(r"\r*\n|\r", text)
    header, newline = lines[top], ending[0] if ending else "\n"
    table = Table(header, lines[:top], lines[top + 1 :], delimiter, encoding, newline)
    rows = [line.fields for line in table.below if len(line.fields) >= len(header.fields)]
    by_r = delimiter == " " or header.text.startswith('"')
    named = all(len(row) == len(header.fields) + 1 and (by_r or row[0].isdigit()) for row in rows)
    if rows and named and any(row[-1] for row in rows):
        table.header, table.row_names = header._replace(fields=["", *header.fields]), True
    return table


def _fit_of(delimiter: str, text: str) -> tuple[int, int]:
    """How many of the first lines it parts widely, and then how widely.

    A decimal comma parts no header, and a row into at most twice its fields.
    """
    lines = islice(io.StringIO(text, newline=""), LOOKED_AT)
    counts = [re.sub(r'"[^"]*"', "", line).count(delimiter) for line in lines]
    most = max(counts, default=0)
    return sum(count > most / 2 for count in counts), most * (1 if delimiter == "," else 3)


def _lines(text: str, delimiter: str) -> Iterator[Line]:
    physical = io.StringIO(text, newline="").readlines()
    padless = [line.strip() + "\n" for line in physical] if delimiter == " " else physical
    reader, start = csv.reader(padless, delimiter=delimiter, skipinitialspace=True), 0
    try:
        for fields in reader:
            own = "".join(physical[start : reader.line_num]).rstrip("\r\n")
            if reader.line_num > start + 1:  # a stray quote would swallow rows unseen
                list(csv.reader([own], delimiter=delimiter, skipinitialspace=True, strict=True))
            yield Line(start + 1, fields, own)
            start = reader.line_num
    except csv.Error as error:
        raise InputError(f"is not a table, at line {start + 1}: {error}") from None


def decimal_mark(numbers: Iterable[str]) -> str | None:
    """The one that these fields show beyond doubt, if they show only one."""
    plain = (text.strip(" %") for text in set(numbers))
    found = [
        m for text in plain if not GROUPED.fullmatch(text) and (m := FRACTIONAL.fullmatch(text))
    ]
    # A spreadsheet may have left a number with an exponent as the text that it was given.
    marks = {m["mark"] for m in found if not m["exponent"]} or {m["mark"] for m in found}
    return marks.pop() if len(marks) == 1 else None


def number(text: str, mark: str | None) -> float:
    """A number as a spreadsheet shows it. The table's decimal mark tells what 1,234 means."""
    if (mark == "." and PLAIN.fullmatch(text)) or (text.isascii() and text.isdigit()):
        return float(text)
    plain = unicodedata.normalize("NFKC", text).replace("−", "-").removesuffix("%").strip()
    if grouped := GROUPED.match(plain):
        doubtful = grouped.end() == len(plain) and grouped["mark"] in ".," and not grouped[2]
        if doubtful and mark is None:
            raise ValueError("its mark may part decimals or thousands")
        exponent = plain[grouped.end() :].startswith(("e", "E"))
        if not (exponent or (doubtful and grouped["mark"] == mark)):
            plain = plain.replace(grouped["mark"], "")
    try:
        value = float(plain.replace(",", "."))
    except ValueError:
        value = math.nan
    if math.isnan(value):
        raise ValueError("it is not a number")
    return value / 100 if text.endswith(("%", "％")) else value


def records(table: Table, texts: Sequence[str]) -> list[dict[str, Any]]:
    """Its rows, with a number wherever a column that is not one of these holds one."""
    mark, rows = decimal_mark(f for line in table.below for f in line.fields), []
    for line in (line for line in table.below if any(line.fields)):
        row: dict[str, Any] = {}
        for name, text in zip(map(str.strip, table.header.fields), line.fields, strict=False):
            row[name] = None if text in MISSING else text.removeprefix("'")
            with suppress(ValueError):
                row[name] = row[name] if name in texts else number(text, mark)
        rows.append(row)
    return rows


def as_field(value: Any, mark: str | None = None) -> str:
    """Such that a spreadsheet takes no name for a formula."""
    if isinstance(value, str):
        mistakable = value.startswith(FORMULA_STARTS) or value in MISSING or value != value.strip()
        return "'" + value if mistakable and value else value
    return "" if value is None else str(value).replace(".", mark or ".")


def as_fields(column: Sequence[Any], mark: str | None) -> list[str]:
    if len(set(map(id, column))) == 1:  # as in most columns
        return [as_field(column[0], mark)] * len(column)
    return [as_field(value, mark) for value in column]


def csv_line(fields: Iterable[str], delimiter: str = ",") -> str:
    return _writer(delimiter).writerow(fields).removesuffix("\r\n")


@cache
def _writer(delimiter: str) -> Any:
    """One whose `writerow` gives the line back."""
    return csv.writer(SimpleNamespace(write=str), delimiter=delimiter)


def csv_text(rows: Sequence[Mapping[str, Any]]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, *([as_field(row.get(column)) for column in columns] for row in rows)]
    return "".join(csv_line(fields) + "\n" for fields in lines)
