"""A query's best candidates so far: an unordered list, cut back whenever it grows long.

A list is a pair of arrays, squared distances and row numbers, of which the first m are in use.
Of two rows at one distance, the lower is the nearer.
"""

import numpy as np

from montecarlo.neighbours.jit import bare_kernel, helper
from montecarlo.neighbours.simd import (
    LANES,
    count,
    greatest,
    leading,
    least,
    load,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from theory.basics import Array

SHORT = 32  # a list this short is cheaper to rank than to bisect
LONG = 1024  # and one this long is cheaper to heapsort than to rank


def capacity(k: int) -> int:
    return crowded.py_func(k) + 4 * LANES


@helper
def crowded(k: int) -> int:
    """The length at which a list is cut back."""
    return 3 * k + 2 * LANES * (k > 1)


@helper
def spare(k: int) -> int:
    """How many more than k a list may keep when it is cut back."""
    return 2 + k // 8


@helper
def offer(distances: Array, rows: Array, m: int, new: Array, new_rows: Array, mask: int) -> int:
    store(distances, m, new, mask)
    store(rows, m, new_rows, mask)
    return m + count(mask)


@helper
def keep_within(distances: Array, rows: Array, m: int, bound: float) -> int:
    kept = 0
    for i in range(0, m, LANES):
        some = load(distances, i)
        kept = offer(distances, rows, kept, some, load(rows, i), (some <= bound) & leading(m - i))
    return kept


@helper
def _ranks(distances: Array, m: int, some: Array) -> Array:
    """How many of the list lie strictly below each lane."""
    even = odd = splat(np.float32(0))
    for j in range(0, m - 1, 2):
        even = where(splat(distances[j]) < some, even + 1, even)
        odd = where(splat(distances[j + 1]) < some, odd + 1, odd)
    if m % 2:
        even = where(splat(distances[m - 1]) < some, even + 1, even)
    return even + odd


@bare_kernel
def kth_bound(distances: Array, m: int, k: int) -> float:
    """A distance within which lie at least k of the list, and unless they tie, few more."""
    lows = highs = splat(distances[0])
    for i in range(0, m, LANES):
        some = where(leading(m - i), load(distances, i), lows)
        lows, highs = minimum(lows, some), maximum(highs, some)
    if k == 1:
        return least(lows)
    if m <= SHORT:
        for i in range(0, m, LANES):
            some = load(distances, i)
            lows = where(
                (_ranks(distances, m, some) < k) & leading(m - i), maximum(lows, some), lows
            )
        return greatest(lows)
    low, high, below, above = least(lows), greatest(highs), 0, m
    for _ in range(40):
        if above <= k + spare(k):
            break
        share = min(max((k + spare(k) / 2 - below) / (above - below), 0.2), 0.8)
        middle, inside = distances.dtype.type(low + share * (high - low)), 0
        for i in range(0, m, LANES):
            inside += count((load(distances, i) <= middle) & leading(m - i))
        if inside >= k:
            high, above = middle, inside
        else:
            low, below = middle, inside
    return high


@bare_kernel
def write_nearest(distances: Array, rows: Array, m: int, ranks: Array, out: Array) -> bool:
    """Fill `out` with the nearest rows, in order; returns whether the next ties with the last."""
    k, total = len(out), 0
    if m <= LONG:
        for i in range(0, m, LANES):
            store(ranks, i, _ranks(distances, m, load(distances, i)), -1)
        last = 0
        for i in range(m):  # those beyond k land on the last place, which is then put right
            rank = np.uint64(ranks[i])
            out[min(rank, np.uint64(k - 1))] = rows[i]
            total, last = total + int(ranks[i]), rows[i] if rank == k - 1 else last
        out[k - 1] = last
    if total == m * (m - 1) // 2:  # equal distances would share a rank, and leave the sum short
        return False
    heapsort(distances, rows, m)
    for i in range(k):
        out[i] = rows[i]
    return m > k and distances[k] == distances[k - 1]


@bare_kernel
def heapsort(distances: Array, rows: Array, m: int) -> None:
    for parent in range(m // 2 - 1, -1, -1):
        _sink(distances, rows, parent, m, (distances[parent], rows[parent]))
    for end in range(m - 1, 0, -1):
        entry = distances[end], rows[end]
        distances[end], rows[end] = distances[0], rows[0]
        _sink(distances, rows, 0, end, entry)


@helper
def _sink(distances: Array, rows: Array, hole: int, end: int, entry: tuple[float, int]) -> None:
    while 2 * hole + 1 < end:
        left, right = 2 * hole + 1, min(2 * hole + 2, end - 1)
        child = right if (distances[right], rows[right]) > (distances[left], rows[left]) else left
        if entry >= (distances[child], rows[child]):
            break
        distances[hole], rows[hole] = distances[child], rows[child]
        hole = child
    distances[hole], rows[hole] = entry
