"""A results file that is whole at every moment, and that a later run can carry on."""

import logging
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from montecarlo.sweeps.rows import COLUMNS, Row, identity, this_version
from montecarlo.sweeps.tables import Table, csv_line, field, read_table
from theory.basics import InputError

log = logging.getLogger(__name__)
PATIENCE = 60  # the wait between saves, in multiples of what a save takes


class ResultsFile:
    """Rows of other runs, and any columns of the user's own, are kept as they stand."""

    def __init__(self, path: Path, order: Sequence[tuple[Any, ...]]) -> None:
        self._path, self._order = path, order
        old = read_table(path) if path.exists() and path.stat().st_size else Table([], [], [])
        added = [column for column in COLUMNS if column not in old.columns]
        self._columns = old.columns + added
        self.rows: dict[tuple[Any, ...], Row] = {}  # this run's
        self._lines: dict[tuple[Any, ...], str] = {}
        self._others, wanted, outdated = [], set(order), set()
        for row, fields in zip(old.rows, old.fields, strict=True):
            key, line = identity(row), csv_line(fields + [""] * len(added))
            if row["version"] != this_version():  # or no later fix would reach it
                outdated.add(key)
                self._others.append(line)
            elif key in wanted and key not in self.rows:
                self.rows[key], self._lines[key] = row, line
            else:
                self._others.append(line)
        if again := len(outdated & wanted - self.rows.keys()):
            log.info("%d cells were run by another version of bayesgap, and run again.", again)
        if self._others:
            log.info("%s keeps %d rows from other cells or runs.", path.name, len(self._others))
        self._changed, self._next_save = False, 0.0

    def add(self, key: tuple[Any, ...], row: Row) -> None:
        self._lines[key] = csv_line(field(row.get(column)) for column in self._columns)
        self._changed = True

    def save_if_due(self) -> None:
        if time.monotonic() >= self._next_save:
            self.save()

    def save(self) -> None:
        if not self._changed:
            return
        started = time.monotonic()
        own = filter(None, map(self._lines.get, self._order))
        draft = self._path.with_name(f".{self._path.name}.draft")
        try:
            with draft.open("w", encoding="utf-8", newline="") as file:
                file.write("".join([csv_line(self._columns), *self._others, *own]))
                file.flush()
                os.fsync(file.fileno())
            if self._path.exists():
                shutil.copymode(self._path, draft)
            draft.replace(self._path)
        except OSError as error:
            draft.unlink(missing_ok=True)
            raise InputError(
                f"cannot save {self._path}: {error.strerror}; what was saved before is intact"
            ) from None
        self._changed = False
        self._next_save = started + PATIENCE * (time.monotonic() - started)


@contextmanager
def results_file(path: Path, order: Sequence[tuple[Any, ...]]) -> Iterator[ResultsFile]:
    """The file, held against other runs, and saved however the block ends."""
    path = path.expanduser().resolve()
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".json", ".parquet"):
        raise InputError(f"results are saved as CSV, so name the file {path.stem}.csv")
    lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"{path} is in use by another run") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    try:
        file = ResultsFile(path, order)
        try:
            yield file
        finally:
            file.save()
    finally:
        lock.release()
