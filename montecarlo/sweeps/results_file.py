"""A results file that is whole at every moment, and that its owner may edit during a run."""

import logging
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from montecarlo import files
from montecarlo.sweeps.results_table import ResultsTable
from montecarlo.sweeps.rows import COLUMNS, Key, Row, identity, this_version
from montecarlo.tables import Table, parse_table
from theory import InputError

log = logging.getLogger(__name__)
PATIENCE = 60  # the wait between saves, in multiples of what a save takes


class _File:
    """Read afresh whenever someone else has saved it."""

    def __init__(self, path: Path) -> None:
        self.path, self._data = path, b""
        self._results = ResultsTable(Table.empty(list(COLUMNS)), path)

    def read(self) -> ResultsTable:
        if (data := files.contents(self.path)) != self._data and data:
            self._results = ResultsTable(parse_table(data, self.path), self.path)
        self._data = data
        return self._results

    def add(self, rows: Mapping[Key, Row], ranks: Mapping[Key, int]) -> None:
        there = (results := self.read()).current()
        if new := {key: row for key, row in rows.items() if key not in there}:
            results.add(new, ranks)
        elif self._data or not rows:
            return
        old, self._data = self._data, b""  # if the save fails, what is held here is not the file
        files.replace(self.path, old, data := self._encoded(results.table))
        self._data = data

    def _encoded(self, table: Table) -> bytes:
        try:
            return table.text().encode(table.encoding)
        except UnicodeEncodeError:
            log.warning(
                "%s is now in UTF-8: %s lacks a letter of a name.", self.path, table.encoding
            )
            table.encoding = "utf-8-sig"
            return table.text().encode(table.encoding, "backslashreplace")


class ResultsFile:
    """Rows are only ever added to it. Those that it will not take go to a file beside it."""

    def __init__(self, path: Path) -> None:
        self._file, self._rescue = _File(path), _File(path.with_stem(f"{path.stem}-rescued"))
        self._file.read()  # so that one which is not ours is refused before any work
        self._rescue_is_new = not self._rescue.path.exists()
        self._new: dict[Key, Row] = {}
        self._ranks: dict[Key, int] = {}
        self._changed, self._warned, self._next_save = False, False, 0.0
        self.unsaved = ""  # why the new rows are in neither file, if they are not

    def stored(self, order: Sequence[Key], measures: Collection[str] = ()) -> dict[Key, Row]:
        """The rows that need not be run again, of a grid in this order."""
        self._ranks = {key: rank for rank, key in enumerate(order)}
        results, name = self._file.read(), self._file.path.name
        rows = {key: row for key, row in results.current(measures).items() if key in self._ranks}
        with suppress(OSError, InputError):  # then it is some other file of that name
            for key, row in self._rescue.read().current(measures).items():
                if key in self._ranks and key not in rows:
                    self.add(key, rows.setdefault(key, row))
        if self._new:
            log.info("%d rows are taken back from %s.", len(self._new), self._rescue.path.name)
        others = [row for row in results.rows if row and row["version"] != this_version()]
        outdated = {identity(row, ids=False) for row in others}
        if again := sum(key not in rows and key[:-2] in outdated for key in order):
            log.info("%d cells were run by another version of bayesgap, and run again.", again)
        if kept := sum(map(bool, results.rows)) - len(rows) + len(self._new):
            log.info("%s keeps %d rows from other cells or runs.", name, kept)
        return rows

    def add(self, key: Key, row: Row) -> None:
        self._new[key], self._changed = row, True

    def save_if_due(self) -> None:
        if self._changed and time.monotonic() >= self._next_save:
            started = time.monotonic()
            self.save()
            self._next_save = started + PATIENCE * (time.monotonic() - started)

    def save(self, last: bool = False) -> None:
        if not self._new:
            return
        self._changed, self.unsaved = False, ""
        if not (refusal := self._refusal(self._file)):
            if self._warned and self._rescue_is_new:
                with suppress(OSError):
                    self._rescue.path.unlink()
                log.warning("%s can be saved again, and has all the rows.", self._file.path)
            self._warned = False
        elif self._refusal(self._rescue):
            self.unsaved = f"cannot save {self._file.path}: {refusal}; what it held is intact"
        elif last or not self._warned:
            self._warned = True
            log.warning(
                "Cannot save %s: %s. The new rows are in %s; the same command brings them back.",
                self._file.path, refusal, self._rescue.path,
            )  # fmt: skip

    def _refusal(self, file: _File) -> str:
        """Try to save, and say what stood in the way."""
        try:
            file.add(self._new, self._ranks)
        except (OSError, InputError) as error:
            return getattr(error, "strerror", None) or str(error)
        return ""


@contextmanager
def results_file(path: Path) -> Iterator[ResultsFile]:
    """The file, held against other runs, and saved however the block ends."""
    path = path.expanduser().resolve()
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".json", ".parquet"):
        raise InputError(f"results are saved as CSV, so name the file {path.stem}.csv")
    if files.is_read_only(path):
        raise InputError(f"{path} is read-only")
    with files.held(path):
        file = ResultsFile(path)
        try:
            yield file
        finally:
            file.save(last=True)
