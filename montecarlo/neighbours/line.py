"""Search on the line: sort the points and the queries, and walk along both."""

from typing import NamedTuple

import numpy as np

from montecarlo.neighbours.jit import bare_kernel
from theory import Array


class Line(NamedTuple):
    """Each sample's points in order, between −∞ and ∞, and the row that each came from."""

    values: Array
    rows: Array
    distinct: bool

    @classmethod
    def of(cls, points: Array, samples: int) -> "Line":
        x = np.ascontiguousarray(points).reshape(samples, -1)
        values = np.empty((samples, x.shape[1] + 2))
        rows = np.empty(values.shape, np.int32)
        return cls(values, rows, _arrange(x, np.argsort(x), values, rows))


def along(
    line: Line, queries: Line, start: int, stop: int, k: int, ordered: bool
) -> tuple[Array, Array]:
    """The k nearest rows to the sorted queries from `start` to `stop`, and their ties."""
    out, tied = np.empty((stop - start, k), np.int32), np.empty(stop - start, bool)
    if ordered or k == 1:
        _along(line.values, line.rows, queries.values, start, np.empty(64, np.uint64), out, tied)
    else:
        _slide(line.values, line.rows, queries.values, start, out, tied)
    return out, tied


@bare_kernel
def _arrange(x: Array, order: Array, values: Array, rows: Array) -> bool:
    (samples, n), repeats = x.shape, 0
    for s in range(samples):
        values[s, 0], values[s, n + 1] = -np.inf, np.inf
        for i in range(n):
            values[s, i + 1], rows[s, i + 1] = x[s, order[s, i]], s * n + order[s, i]
            repeats += values[s, i + 1] == values[s, i]
    return repeats == 0


@bare_kernel
def _along(
    values: Array, rows: Array, queries: Array, start: int, lefts: Array, out: Array, tied: Array
) -> None:
    each, done, one = queries.shape[1] - 2, 0, np.uint64(1)
    while done < len(out):
        sample, first = divmod(start + done, each)
        x, row = values[sample], rows[sample]
        some = queries[
            sample, first + 1 : min(each, first + len(lefts), first + len(out) - done) + 1
        ]
        below = np.searchsorted(x, some[0]) - 1
        for i, query in enumerate(some):
            below += x[np.uint64(below + 1)] < query  # usually enough, and cheaper than a branch
            below += x[np.uint64(below + 1)] < query
            while x[np.uint64(below + 1)] < query:
                below += 1
            lefts[i] = below
        # Each step depends on the last, so several queries take theirs side by side.
        for j in range(out.shape[1]):
            for i, query in enumerate(some):
                left = np.uint64(lefts[i])
                right = left + np.uint64(j) + one
                before, after = query - x[left], x[right] - query
                lower, upper = row[left], row[right]
                # In arithmetic, since a branch here would be a coin toss.
                go_left = (before < after) | ((before == after) & (lower < upper))
                out[np.uint64(done + i), j] = upper + go_left * (lower - upper)
                lefts[i], tied[np.uint64(done + i)] = left - np.uint64(go_left), before == after
        done += len(some)


@bare_kernel
def _slide(values: Array, rows: Array, queries: Array, start: int, out: Array, tied: Array) -> None:
    """A query's neighbours are k points in a row, and the next query's lie no further left."""
    (total, k), each, done = out.shape, queries.shape[1] - 2, 0
    while done < total:
        sample, first = divmod(start + done, each)
        x, row = values[sample], rows[sample]
        some = queries[sample, first + 1 : min(each, first + total - done) + 1]
        left = max(np.searchsorted(x, some[0]) - k, 1)
        for i, query in enumerate(some):
            while x[np.uint64(left + k)] - query < query - x[np.uint64(left)]:
                left += 1
            tie = x[left + k] - query == query - x[left]
            tied[done + i], window = tie, row[left + (tie and row[left + k] < row[left]) :]
            for j in range(k):
                out[np.uint64(done + i), j] = window[j]
        done += len(some)
