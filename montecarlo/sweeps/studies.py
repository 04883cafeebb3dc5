"""What a sweep over N shows: how fast the error falls, and the best k."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from montecarlo.engines.estimate import Estimate, log_slope
from montecarlo.sweeps.rows import CELL, RUN, Row

log = logging.getLogger(__name__)
APART = 1.96  # standard errors of a difference, by which two values of k can be told apart
RESOLVED = 4  # standard errors, above which a value's logarithm is nearly normal


def best_k(table: Any) -> list[Row]:
    """For each n at which several k were tried: the one with the least error, and the range of
    those that cannot be told from it. `table` is a sweep's DataFrame, or its rows."""
    found = []
    for rows in _series(_fixed_k(table), but={"k"}):
        best, ks = _best(rows), [row["k"] for row in rows]
        if len(set(ks)) > 1:
            near = [row["k"] for row in rows if _as_good(row, best)]
            edge = best["k"] == max(ks) < best["n"] - 1 or best["k"] == min(ks) > 1
            found.append(
                _named(best, "n")
                | {"best_k": best["k"], "k_low": min(near), "k_high": max(near), "at_edge": edge}
                | {name: best[name] for name in ("error", "error_se", "excess", "excess_se")}
            )
            if edge:
                message = "At n = %.15g the best k on %s, %d, is at the edge of the grid: widen it."
                log.warning(message, best["n"], best["problem"], best["k"])
    return found


def slopes(table: Any) -> list[Row]:
    """For each series over n, the slope on log axes of the excess, or for a rule with a limit of
    its own the gap to that; and the slope of the excess at the best k."""
    rows, found = _records(table), []
    growing = [row | {"k": row["k_of_n"], "quorum": None} for row in rows if row.get("k_of_n")]
    compared = [own for own in _series(_fixed_k(rows), but={"k"}) if len(own) > 1]
    best = [_best(own) | {"k": "best"} for own in compared]
    for own in _series([*_fixed_k(rows), *growing, *best], but={"n"}):
        to_limit = own[0]["theory_applies"] and not isinstance(own[0]["k"], str)
        points = {row["n"]: _distance(row, to_limit) for row in own}
        points = {n: each for n, each in points.items() if each.value > RESOLVED * each.se}
        if len(points) > 1:
            slope = _fitted(list(points), list(points.values()))
            low, high = slope.interval()
            found.append(
                _named(own[0], "k")
                | {"of": "gap to the limit" if to_limit else "excess", "slope": slope.value}
                | {"slope_se": slope.se, "slope_low": low, "slope_high": high}
                | {"n_from": min(points), "n_to": max(points)}
            )
    return found


def _distance(row: Row, to_limit: bool) -> Estimate:
    if to_limit:
        return Estimate(abs(row["error"] - row["theory"]), row["error_se"])
    return Estimate(row["excess"], row["excess_se"])


def _fitted(sizes: list[int], values: list[Estimate]) -> Estimate:
    """Where the points stray from a line by more than their errors, the interval widens."""
    slope = log_slope(sizes, values)
    if (freedom := len(sizes) - 2) == 0:
        return slope
    x, y = np.log(np.array(sizes, float)), np.log([each.value for each in values])
    residuals = y - y.mean() - slope.value * (x - x.mean())
    scatter = float(np.sqrt(residuals @ residuals / freedom / np.sum((x - x.mean()) ** 2)))
    return replace(slope, se=scatter, freedom=freedom) if scatter > slope.se else slope


def _records(table: Any) -> list[Row]:
    if not isinstance(table, list):
        table = table.astype(object).where(table.notna(), None).to_dict("records")
    return [row for row in table if row.get("excess_se") is not None]


def _fixed_k(table: Any) -> list[Row]:
    return [row for row in _records(table) if not row.get("k_of_n")]


def _series(rows: Iterable[Row], but: set[str]) -> Iterator[list[Row]]:
    """Rows that differ in nothing else. A rule that rejects has no best k by its error alone."""
    keys = [key for key in (*CELL, *RUN) if key not in {*but, "engine", "rule_id"}]
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        if row["reject"] is None or "k" not in but:
            groups.setdefault(tuple(row.get(key) for key in keys), []).append(row)
    return iter(groups.values())


def _best(rows: list[Row]) -> Row:
    return min(rows, key=lambda row: row["error"])


def _as_good(row: Row, best: Row) -> bool:
    return row["error"] - best["error"] <= APART * np.hypot(row["error_se"], best["error_se"])


def _named(row: Row, last: str) -> Row:
    return {key: row[key] for key in (*(key for key in CELL if key not in ("n", "k")), last)}
