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
    def of(cls, points: Array, samples: int) -> Line:
        x = np.ascontiguousarray(points, float).reshape(samples, -1)
        values = np.empty((samples, x.shape[1] + 2))
        rows = np.empty(values.shape, np.int32)
        # A sort is several times faster than an argsort, so each value takes its place along in
        # its last bits. That misplaces a few close values, which are then moved back.
        places = (1 << x.shape[1].bit_length()) - 1
        order = np.empty(x.shape, np.int64)
        _mark(x.view(np.int64), places, order)
        order.view(float).sort()
        if not _arrange(x, order, places, values, rows):
            _arrange(x, np.argsort(x), places, values, rows)
        return cls(values, rows, bool((values[:, 1:] > values[:, :-1]).all()))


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
def _mark(bits: Array, places: int, marked: Array) -> None:
    for s in range(len(bits)):
        for i in range(bits.shape[1]):
            marked[s, i] = bits[s, i] & ~places | i


@bare_kernel
def _arrange(x: Array, order: Array, places: int, values: Array, rows: Array) -> bool:
    """By insertion, from nearly the right order. Returns False if it is too far from right."""
    (samples, n), moves = x.shape, 0
    for s in range(samples):
        values[s, 0], values[s, n + 1] = -np.inf, np.inf
        for i in range(n):
            place, at = order[s, i] & places, i + 1
            value = x[s, np.uint64(place)]
            while value < values[s, np.uint64(at - 1)]:
                values[s, at], rows[s, at] = values[s, at - 1], rows[s, at - 1]
                at, moves = at - 1, moves + 1
            values[s, np.uint64(at)], rows[s, np.uint64(at)] = value, s * n + place
            if moves > x.size:
                return False
    return True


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
