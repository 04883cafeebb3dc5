"""A table made ready: features free of their units, in an order that owes nothing to the file's."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from montecarlo.brackets.columns import Column, classes_of, treated
from montecarlo.brackets.reading import check_size, position, read_data
from theory import Array, InputError

log = logging.getLogger(__name__)
FEWEST_ROWS, FEWEST_GROUPS = 30, 10
MOST_SCORES = 10**7  # rows times classes, which each model gives
MOST_NUMBERS = 6 * 10**7  # rows times columns, once categories are indicators
FOLDS = 3
INDICATORS = 24  # for a category's commonest values; the pilot encodes a longer one by its labels
TAIL = 4  # spreads from the median, beyond which a number is drawn in by its logarithm
GIVEAWAY = 0.03  # of the disagreement by chance, between rows that are adjacent in a column


@dataclass
class Data:
    table: pd.DataFrame  # the features, as they were given
    kept: Array  # its rows that have a label, and so a value in each column
    rows: Array  # of those, in the order of everything below
    columns: list[Column]
    y: Array
    classes: list[str]
    groups: Array
    folds: Array
    notes: list[str]

    @cached_property
    def scaled(self) -> Array:
        return self.matrix(scaled=True)

    def matrix(self, scaled: bool) -> Array:
        """Numbers with their median where missing, and indicators of that and of categories."""
        parts = []
        for column in self.columns:
            if column.values is None:
                continue
            values = column.values[self.rows]
            if column.levels:
                marks = [values == level for level in range(min(column.levels, INDICATORS))]
                parts += marks[: 1 if column.levels == 2 else None]
            else:
                parts += [_filled(values, scaled), np.isnan(values)]
        parts = [part for part in parts if part.min() < part.max()]
        if len(parts) * len(self.rows) > MOST_NUMBERS:
            raise InputError(f"its categories make {len(parts):,} columns: drop some, or some rows")
        return np.stack(parts, axis=1, dtype=np.float32 if scaled else float)

    def long_categories(self) -> Array:
        long = (c.values for c in self.columns if c.values is not None and c.levels > INDICATORS)
        return np.array([codes[self.rows] for codes in long]).reshape(-1, len(self.rows)).T


def prepared(x: Any, y: Any, drop: Sequence[Any], group: Any, rng: np.random.Generator) -> Data:
    """`y` and `group` are each a column of x, or their own values."""
    table = read_data(Path(x), y) if isinstance(x, str | PathLike) else _frame(x)
    check_size(len(table), table.shape[1] - 1)
    mark, notes = table.attrs.get("decimal", "."), list[str]()
    kept, classes, names = _labelled(table, y, mark, notes)
    roles = {_place(table, each): "left out: as asked" for each in drop}
    for each, role in ((group, "the group"), (y, f"the label, with {len(names)} classes")):
        roles |= {_place(table, each): role} if each is not None and not np.ndim(each) else {}
    columns = [
        Column(name, roles[i]) if i in roles else treated(table.iloc[kept, i], name, mark)
        for i, name in enumerate(map(str, table.columns))
    ]
    unused = (c for i, c in enumerate(columns) if c.values is None and i not in roles)
    notes += [f"{column.name or 'The unnamed column'} is {column.treatment}." for column in unused]
    if not (used := [column for column in columns if column.values is not None]):
        raise InputError(" ".join(["no column is left to be a feature.", *notes]))

    # Ranks know nothing of units, and their digest nothing of the order of the rows.
    ranks = pd.DataFrame({i: pd.factorize(c.values, sort=True)[0] for i, c in enumerate(used)})
    digests = pd.util.hash_pandas_object(ranks, index=False).to_numpy()
    groups: Array = np.zeros(len(kept))  # none, so each row will be its own
    if group is not None:
        groups = _groups(_series(table, group).iloc[kept])
    elif copies := _copies(digests, classes, ranks, used):
        notes.append(f"{copies:,} rows are copies of others, and are kept in their folds.")
        groups = digests
    order = np.lexsort((groups, classes, digests))[rng.permutation(len(kept))]
    classes = classes[order]
    groups = pd.factorize(groups[order])[0] if groups.any() else np.arange(len(kept))
    notes += [
        f"{column.name} alone gives the label away. Drop it, unless it is known before the label."
        for i, column in enumerate(used)
        if _gives_away(ranks[i].to_numpy()[order], classes)
    ]
    for note in notes:
        log.warning("%s", note)
    features = table.iloc[:, [i for i in range(table.shape[1]) if i not in roles]]
    folds = _folds(classes, groups)
    return Data(features, kept, order, columns, classes, names, groups, folds, notes)


def _labelled(
    table: pd.DataFrame, y: Any, mark: str | None, notes: list[str]
) -> tuple[Array, Array, list[str]]:
    """The rows that have a label, their classes, and the classes' names."""
    labels = _series(table, y)
    if len(table) < FEWEST_ROWS:
        raise InputError(f"too few rows: a bracket needs {FEWEST_ROWS}, and there are {len(table)}")
    classes, names = classes_of(labels, "y" if np.ndim(y) else repr(str(labels.name)), mark)
    kept, unlabelled = np.flatnonzero(classes >= 0), np.flatnonzero(classes < 0)
    if len(lost := unlabelled[table.iloc[unlabelled].notna().any(axis=1)]):
        notes.append(f"Rows left out for a missing label: {len(lost):,}, from row {lost[0] + 1}.")
    if len(kept) < FEWEST_ROWS:
        raise InputError(f"too few rows: a bracket needs {FEWEST_ROWS}, not {len(kept)}")
    if len(kept) > (most := MOST_SCORES // len(names)):
        raise InputError(f"with {len(names)} classes, a table may have {most:,} rows")
    return kept, classes[kept], names


def _frame(x: Any) -> pd.DataFrame:
    try:
        table = pd.DataFrame(x.toarray() if hasattr(x, "toarray") else x)
    except TypeError, ValueError:
        raise InputError("x must be a table, with a row for each case") from None
    named = isinstance(x, pd.DataFrame | pd.Series | dict)
    return table if named else table.rename(columns=lambda i: f"column {i + 1}")


def _series(table: pd.DataFrame, given: Any) -> pd.Series:
    if not np.ndim(given):
        return table.iloc[:, _place(table, given)]
    if np.shape(given) not in ((len(table),), (len(table), 1)):
        raise InputError(f"there are {len(table):,} rows, but {np.size(given):,} labels or groups")
    return pd.Series(np.asarray(given, object).ravel())


def _place(table: pd.DataFrame, name: Any) -> int:
    """By its name, by that in another case, or by its position."""
    titles, wanted = [str(title) for title in table.columns], str(name).strip()
    found = [i for i, title in enumerate(titles) if title == wanted] or [
        i for i, title in enumerate(titles) if title.strip().casefold() == wanted.casefold()
    ]
    if len(found) > 1:
        raise InputError(f"{len(found)} columns are named {wanted!r}: give its position, from 1")
    if found:
        return found[0]
    if (place := position(wanted)) is not None and -len(titles) <= place < len(titles):
        return place % len(titles)
    shown = ", ".join(repr(t[:30]) for t in get_close_matches(wanted, titles) or titles[:8])
    raise InputError(
        f"there is no column {wanted!r}: use a name such as {shown},"
        f" or a position from 1 to {len(titles)}"
    )


def _groups(subjects: pd.Series) -> Array:
    codes, names = pd.factorize(subjects.astype(str).str.strip().mask(subjects.isna()), sort=True)
    if (codes < 0).any():
        raise InputError(f"the group is missing in {np.sum(codes < 0):,} rows")
    if len(names) < FEWEST_GROUPS:
        raise InputError(f"a bracket needs {FEWEST_GROUPS} groups, and there are {len(names)}")
    return codes


def _copies(digests: Array, classes: Array, ranks: pd.DataFrame, used: list[Column]) -> int:
    """Rows that repeat, label and all, where the features are too fine for that to be chance."""
    distinct = len(pd.unique(digests))
    fine = sum(not c.levels and 2 * ranks[i].max() > distinct for i, c in enumerate(used))
    with_labels = len(pd.unique(digests + classes.astype(np.uint64)))
    copied = fine > 1 and distinct >= FEWEST_ROWS and with_labels < 1.01 * distinct
    return len(digests) - distinct if copied else 0


def _gives_away(ranks: Array, classes: Array) -> bool:
    changes = np.count_nonzero(np.diff(classes[np.argsort(ranks, kind="stable")]))
    shares = np.bincount(classes) / len(classes)
    return bool(changes - len(shares) + 1 < GIVEAWAY * len(classes) * (1 - shares @ shares))


def _folds(classes: Array, groups: Array) -> Array:
    """Groups are dealt out class by class, the largest first."""
    firsts, sizes = np.unique(groups, return_index=True, return_counts=True)[1:]
    return (np.argsort(np.lexsort((-sizes, classes[firsts]))) % FOLDS)[groups]


def _filled(values: Array, scaled: bool) -> Array:
    finite = values[np.isfinite(values)]
    if not len(finite):
        return np.sign(np.nan_to_num(values))
    low, middle, high = np.quantile(finite, [0.16, 0.5, 0.84])  # a normal's standard deviation
    values = np.nan_to_num(values, nan=middle, posinf=finite.max(), neginf=finite.min())
    if not scaled:
        return values
    z = (values - middle) / ((high - low) / 2 or np.ptp(finite) / TAIL or 1)
    return np.clip(z, -TAIL, TAIL) + np.sign(z) * np.log1p(np.maximum(abs(z) - TAIL, 0))
