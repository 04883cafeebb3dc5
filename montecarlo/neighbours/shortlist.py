"""A query's best candidates so far: an unordered list, cut back whenever it grows long.

A list is a pair of arrays, squared distances and row numbers, of which the first m are in use.
Of two rows at one distance, the lower is the nearer.
"""

from typing import NamedTuple

import numpy as np

from montecarlo.neighbours.jit import bare_kernel, helper, kernel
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
    store_some,
    where,
)
from theory import Array

FEW = 3 * LANES // 2  # neighbours, which a ranking of two vectors can bound closely
SHORT = 2 * LANES + 8  # a list this short is cheaper to rank than to bisect
BUCKET = 16  # a longer list is dealt into buckets of about this many before it is ranked,
LONG = 8 * BUCKET  # and a bucket that is still much longer is heapsorted


class Scratch(NamedTuple):
    """Room for a list's worth of each."""

    keys: Array
    rows: Array
    ends: Array
    ranks: Array


@kernel
def scratch(room: int) -> Scratch:
    rows, ends = np.empty(room, np.int32), np.empty(room, np.int32)
    return Scratch(np.empty(room), rows, ends, np.empty(room))


@bare_kernel
def capacity(k: int) -> int:
    return roomy(k) + 4 * LANES


@helper
def crowded(k: int) -> int:
    """The length at which a list is cut back."""
    return 3 if k == 1 else 2 * k + 8 if k <= FEW else roomy(k)


@helper
def roomy(k: int) -> int:
    """The same, where cutting back gains little."""
    return 3 * k + 32


@helper
def spare(k: int) -> int:
    """How many more than k a list may keep when it is cut back."""
    return 2 + k // 8


@helper
def offer(distances: Array, rows: Array, m: int, new: Array, new_rows: Array, mask: int) -> int:
    store_some(distances, m, new, mask)
    store_some(rows, m, new_rows, mask)
    return m + count(mask)


@helper
def keep_within(distances: Array, rows: Array, m: int, bound: float) -> int:
    kept = 0
    for i in range(0, m, LANES):
        some = load(distances, i)
        kept = offer(distances, rows, kept, some, load(rows, i), (some <= bound) & leading(m - i))
    return kept


@helper
def _ranks(distances: Array, start: int, stop: int, some: Array) -> Array:
    """How many of a run of the list lie strictly below each lane."""
    even = odd = splat(distances.dtype.type(0))
    one = even + 1
    for j in range(start, stop - 1, 2):
        even = even + where(splat(distances[np.uint64(j)]) < some, one, 0)
        odd = odd + where(splat(distances[np.uint64(j + 1)]) < some, one, 0)
    if (stop - start) % 2:
        even = even + where(splat(distances[stop - 1]) < some, one, 0)
    return even + odd


@helper
def kth_by_rank(distances: Array, m: int, k: int) -> float:
    """The k-th least of a short list, which is padded to whole vectors with one of its own."""
    highs = splat(distances.dtype.type(-np.inf))
    for i in range(0, m, LANES):
        some = load(distances, i)
        highs = where(_ranks(distances, 0, m, some) < k, maximum(highs, some), highs)
    return greatest(highs)


@bare_kernel
def kth_bound(distances: Array, m: int, k: int, slack: int) -> float:
    """A distance within which lie k of the list and, unless they tie, at most `slack` more."""
    store(distances, m, splat(distances[0]))
    lows = highs = splat(distances[0])
    for i in range(0, m, LANES):
        lows, highs = minimum(lows, load(distances, i)), maximum(highs, load(distances, i))
    if k == 1 or m <= k + slack:
        return least(lows) if k == 1 else greatest(highs)
    if m <= SHORT:
        return kth_by_rank(distances, m, k)
    store(distances, m, splat(distances.dtype.type(np.inf)))
    return _interpolated(distances, m, k, slack, least(lows), greatest(highs))


@helper
def _interpolated(distances: Array, m: int, k: int, slack: int, low: float, high: float) -> float:
    below, above, step, floor = 0, m, 0, distances.dtype.type(-np.inf)
    while above > k + slack and low < high:
        share = min(max((k + slack / 2 + 0.5 - below) / (above + 1 - below), 0.1), 0.9)
        middle, inside = distances.dtype.type(low + share * (high - low)), 0
        middle = middle if middle < high else low
        for i in range(0, m, LANES):
            inside += count(load(distances, i) <= middle)
        enough, step = inside >= k, step + 1
        high, above = (middle, inside) if enough else (high, above)
        low, floor, below = (low, floor, below) if enough else (middle, middle, inside)
        if step % 8 == 0:  # ties may be in the way, so close in on the distances that there are
            lows, highs = splat(high), splat(low)
            for i in range(0, m, LANES):
                some = load(distances, i)
                lows = minimum(lows, where(splat(floor) < some, some, high))
                highs = maximum(highs, where(some <= high, some, low))
            low, high = least(lows), greatest(highs)
    return high


@bare_kernel
def keep_nearest(distances: Array, rows: Array, m: int, k: int, keys: Array) -> bool:
    """Cut the list to exactly k; returns whether one that goes ties with one that stays."""
    if m > k:
        m = keep_within(distances, rows, m, kth_bound(distances, m, k, 0))
    if m == k:
        return False
    if k < BUCKET:
        _insert_nearest(distances, rows, m, k)
        return True
    farthest, kept = kth_bound(distances, m, m, 0), 0
    for i in range(m):
        keys[i] = rows[i] if distances[i] == farthest else -1
    last = kth_bound(keys, m, k, 0)
    for i in range(0, m, LANES):
        staying = (load(keys, i) <= last) & leading(m - i)
        kept = offer(distances, rows, kept, load(distances, i), load(rows, i), staying)
    return True


@helper
def _insert_nearest(distances: Array, rows: Array, m: int, k: int) -> None:
    """Bring the nearest k to the front. Ties come mostly by row, and so move little."""
    for i in range(1, m):
        entry, at = (distances[np.uint64(i)], rows[np.uint64(i)]), min(i, k)
        while at and entry < (distances[np.uint64(at - 1)], rows[np.uint64(at - 1)]):
            distances[at], rows[at], at = distances[at - 1], rows[at - 1], at - 1
        distances[np.uint64(at)], rows[np.uint64(at)] = entry


@bare_kernel
def write_in_order(distances: Array, rows: Array, scratch: Scratch, out: Array) -> None:
    """The rows of a list as long as `out`, nearest first."""
    k, (keys, dealt, ends, ranks) = len(out), scratch
    if k <= LONG:
        _rank_into(distances, rows, np.int64(0), k, ranks, out)
        return
    buckets, low = k // BUCKET, kth_bound(distances, k, 1, 0)
    scale = (buckets - 1) / max(kth_bound(distances, k, k, 0) - low, 1e-300)
    ends[: buckets + 1] = 0
    for i in range(k):
        ends[1 + int((distances[i] - low) * scale)] += 1
    for bucket in range(buckets):
        ends[bucket + 1] += ends[bucket]
    for i in range(k):
        bucket = int((distances[i] - low) * scale)
        keys[ends[bucket]], dealt[ends[bucket]] = distances[i], rows[i]
        ends[bucket] += 1
    for bucket in range(buckets):
        start = np.int64(ends[bucket - 1] if bucket else 0)
        _rank_into(keys, dealt, start, np.int64(ends[bucket]), ranks, out)


@bare_kernel
def _rank_into(
    distances: Array, rows: Array, start: int, stop: int, ranks: Array, out: Array
) -> None:
    if stop - start > 4 * LONG or not _ranked(distances, rows, start, stop, ranks, out):
        heapsort(distances[start:], rows[start:], stop - start)
        for i in range(start, stop):
            out[i] = rows[i]


@helper
def _ranked(distances: Array, rows: Array, start: int, stop: int, ranks: Array, out: Array) -> bool:
    """Put each row of a run at its rank. Equal distances share one, and then this fails."""
    m, total = stop - start, 0
    for i in range(start, stop, LANES):
        store(ranks, i, _ranks(distances, start, stop, load(distances, i)))
    for i in range(start, stop):
        rank = np.int64(ranks[np.uint64(i)])
        out[np.uint64(start + rank)], total = rows[np.uint64(i)], total + int(rank)
    return total == m * (m - 1) // 2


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


@helper
def finish(
    distances: Array, rows: Array, m: int, ordered: bool, scratch: Scratch, out: Array
) -> bool:
    """Fill `out` with the nearest rows; returns whether the next ties with the farthest of them."""
    k, tied = len(out), False
    if ordered or m > k:
        if m <= 2 * LANES and _ranked(distances, rows, np.int64(0), m, scratch.ranks, scratch.rows):
            rows, ordered = scratch.rows, False  # one ranking has both cut and ordered it
        else:
            tied = keep_nearest(distances, rows, m, k, scratch.keys)
    if ordered:
        write_in_order(distances, rows, scratch, out)
    else:
        for i in range(len(out)):
            out[i] = rows[i]
    return tied
