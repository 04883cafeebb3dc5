"""What is done with each column of a table, to make it a label, a feature or nothing."""

import logging
import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pandas as pd

from montecarlo.tables import number
from theory import Array, InputError

log = logging.getLogger(__name__)
MISSING = {"", "?", "na", "n/a", "nan", "null", "#n/a", "#div/0!", "#value!", "#num!"}
NO_NUMBER = {"-", "–", "—", ".", "none", "missing", "unknown"}  # which may be categories elsewhere
NAMED_ID = re.compile(r"(?i:(^|[\W_])(uu)?id$|^id[\W_]|^(index|row[\W_]?(n\w*)?)$)|[a-z]I[Dd]$")
UNNAMED = re.compile(r"|Unnamed: \d+")
OWED = re.compile(r"^\((.+)\)$|^([\d.,]+)-$")  # a negative number, as accountants write it
MOST_CLASSES = 100
ROWS_A_LEVEL = 3  # on average; with fewer, values name rows rather than kinds of row


class Column(NamedTuple):
    name: str
    treatment: str
    values: Array | None = None  # numbers, with NaN where missing; or codes; or None if left out
    levels: int = 0  # of a category, with the commonest first


def classes_of(column: pd.Series, name: str, mark: str | None) -> tuple[Array, list[str]]:
    """Each row's class from 0, or −1 where it has none; and the classes' names."""
    codes, texts = _texts(column)
    numbers = [_number(text, mark or ".") for text in texts[: MOST_CLASSES + 1]]
    numeric, labelled = None not in numbers, np.sum(codes >= 0)
    if not labelled:
        raise InputError(f"the label {name} is missing in every row")
    if len(texts) > min(MOST_CLASSES, max(labelled / ROWS_A_LEVEL, 2)) or (
        numeric and len(texts) > 10 and any(each and each % 1 for each in numbers)
    ):
        kind = "is continuous, with" if numeric else "has"
        raise InputError(
            f"the label {name} {kind} {len(texts):,} different values in {labelled:,} rows;"
            f" it must name at most {MOST_CLASSES} classes, each with several rows"
        )
    if numeric:  # 1 and 1.0 are one class
        codes, texts = _merged(codes, [f"{each:.15g}" for each in numbers])
    if len(texts) < 2:
        raise InputError(f"the label {name} has only one class, {texts[0]!r}")
    return codes, texts


def treated(column: pd.Series, name: str, mark: str | None) -> Column:
    if pd.api.types.is_datetime64_any_dtype(column):
        column = column - column.min()
    if pd.api.types.is_timedelta64_dtype(column):
        column = column.dt.total_seconds()
    if pd.api.types.is_complex_dtype(column):
        raise InputError(f"{name} holds complex numbers: give their parts as two columns")
    if pd.api.types.is_numeric_dtype(column):
        return _numeric(column.to_numpy(float, na_value=np.nan), name)
    codes, texts = _texts(column)
    if (values := _as_numbers(texts, name, mark)) is not None:
        return _numeric(np.r_[values, np.nan][codes], name)
    if len(texts) * ROWS_A_LEVEL > len(codes) or (UNNAMED.fullmatch(name) and len(texts) > 100):
        return _left_out(name, "an identifier or free text")
    return _category(codes, name)


def _numeric(values: Array, name: str) -> Column:
    present = values[~np.isnan(values)]
    distinct, missing = len(np.unique(present)), len(values) - len(present)
    if distinct + bool(missing) < 2:
        return _left_out(name, "constant" if distinct else "empty")
    if len(present) and np.isfinite(present).all() and not np.any(present % 1):
        dense = distinct == len(values) and np.ptp(present) < 2 * distinct
        if dense or (UNNAMED.fullmatch(name) and distinct > 0.9 * len(values)):
            return _left_out(name, "row numbers or an identifier")
        if NAMED_ID.search(name):
            if distinct * ROWS_A_LEVEL > len(values):
                return _left_out(name, "an identifier")
            return _category(pd.factorize(values, sort=True)[0], name)
    return Column(name, "a number" + f", missing in {missing:,} rows" * bool(missing), values)


def _category(codes: Array, name: str) -> Column:
    _, codes, counts = np.unique(codes, return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return _left_out(name, "constant")
    if NAMED_ID.search(name):
        log.warning("%s is taken as a category. If it names subjects, give it as the group.", name)
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    return Column(name, f"a category with {len(counts):,} values", ranks[codes], len(counts))


def _left_out(name: str, why: str) -> Column:
    return Column(name, f"left out: {why}")


def _texts(column: pd.Series) -> tuple[Array, list[str]]:
    """Codes into the sorted values, or −1. Spaces, and the case of words, tell none apart."""
    try:
        codes, values = pd.factorize(column)
    except TypeError:
        raise InputError(f"{column.name} holds lists or the like: give each its column") from None
    texts = (" ".join(unicodedata.normalize("NFKC", str(value)).split()) for value in values)
    return _merged(codes, [text.casefold() if len(text) > 1 else text for text in texts])


def _merged(codes: Array, texts: list[str]) -> tuple[Array, list[str]]:
    kept = sorted(set(texts) - MISSING)
    places = {text: i for i, text in enumerate(kept)}
    return np.array([*(places.get(text, -1) for text in texts), -1])[codes], kept


def _number(text: str, mark: str | None) -> float | None:
    try:
        return number(OWED.sub(r"-\1\2", re.sub("[$€£¥]", "", text).strip()), mark)
    except ValueError:
        return None


def _as_numbers(texts: list[str], name: str, mark: str | None) -> Array | None:
    """If that is what they are. A few words among many numbers are a fault, not categories."""
    some = [text for text in texts[:: 1 + len(texts) // 200] if text not in NO_NUMBER]
    numbers = sum(_number(text, mark or ".") is not None for text in some)
    if numbers < len(some) and numbers < max(0.8 * len(some), 10):
        return None
    values = [np.nan if text in NO_NUMBER else _number(text, mark) for text in texts]
    if None in values:
        text = texts[values.index(None)][:40]
        doubt = "may have decimals or thousands" if _number(text, ".") else "is not a number"
        raise InputError(f"{text!r} in {name} {doubt}: mend it, empty it, or drop the column")
    return np.array(values, float)
