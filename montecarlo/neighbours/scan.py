"""Search in many dimensions: a blocked scan in single precision, then an exact recheck.

Euclid's distance is ranked by |p|² − 2p·q. That is fast but rounds, as the others do. The error is
bounded, so a shortlist kept that much wider is sure to hold the true neighbours. One that will not
shrink, among ties or far from the origin, is rechecked on the way. A query that needs too much of
that is handed back for the tree to answer.
"""

import math
from typing import NamedTuple

import numpy as np

from montecarlo.neighbours import shortlist
from montecarlo.neighbours.jit import bare_kernel, helper
from montecarlo.neighbours.norms import Norm, grown, grown_tile
from montecarlo.neighbours.rounding import LINE, Frame, aligned, frame_of, rounded
from montecarlo.neighbours.shortlist import (
    Scratch,
    crowded,
    keep_within,
    kth_bound,
    offer,
    roomy,
    spare,
)
from montecarlo.neighbours.simd import (
    LANES,
    TILE,
    fma,
    leading,
    load,
    load_rows,
    load_tile,
    maximum,
    minimum,
    prefetch,
    rolled,
    splat,
    store,
    where,
)
from theory import Array

BLOCK = TILE * LANES  # points, taken with four queries at a time
GROUP = 128  # queries that share each block while it is in the cache
UNANSWERED = -1
RECHECK = 32  # points that are scanned in the time that it takes to recheck one
FARTHEST = 1e12  # in units of the data's spread; beyond it single precision could overflow


class Blocks(NamedTuple):
    """With nothing `packed`, each block is packed as it is scanned, which suits few queries."""

    points: Array
    size: int  # of a sample
    packed: Array  # sample, block, axis, point: centred and scaled, with |p|² as a last axis
    frame: Frame
    norm: Norm

    @classmethod
    def of(cls, points: Array, samples: int, norm: Norm, ahead: bool) -> Blocks:
        n, d = points.shape
        packed = _room(samples, -(-n // samples // BLOCK) if ahead else 0, d + 1, BLOCK)
        blocks = cls(points, n // samples, packed, frame_of(points), norm)
        _pack_all(blocks)
        return blocks


def _room(*shape: int) -> Array:
    return aligned(np.empty(math.prod(shape) + LINE, np.float32)).reshape(shape)


class Group(NamedTuple):
    """Each query (for Euclid, −2q), its size, its shortlist, and the last score that matters."""

    queries: Array  # vector, axis, lane
    given: Array  # the same in full precision
    sizes: Array
    distances: Array
    rows: Array
    lengths: Array
    bounds: Array
    fullest: Array  # the length at which each list is cut back
    patience: Array  # how many more points each may recheck
    places: Array  # 0, 1, … along a block
    exact: Array
    block: Array  # room to pack one
    scratch: Scratch


def scan(
    blocks: Blocks, queries: Array, start: int, stop: int, k: int, ordered: bool
) -> tuple[Array, Array]:
    """The k nearest rows to a run of the queries, or UNANSWERED, and their ties."""
    room, d = shortlist.capacity(k) + BLOCK, queries.shape[1]
    group = Group(
        _room(GROUP // LANES, d, LANES),
        np.empty((GROUP // LANES, d, LANES)),
        np.empty(GROUP, np.float32),
        np.empty((GROUP, room), np.float32),
        np.empty((GROUP, room), np.int32),
        np.empty(GROUP, np.int64),
        np.empty(GROUP, np.float32),
        np.empty(GROUP, np.int64),
        np.empty(GROUP, np.int64),
        np.arange(BLOCK, dtype=np.int32),
        np.empty(room),
        _room(d + 1, BLOCK),
        shortlist.scratch(room),
    )
    out, tied = np.empty((stop - start, k), np.int32), np.empty(stop - start, bool)
    _scan(blocks, queries, start, group, ordered, out, tied)
    return out, tied


@bare_kernel
def _scan(
    blocks: Blocks, queries: Array, start: int, group: Group, ordered: bool, out: Array, tied: Array
) -> None:
    each, done, k = len(queries) // len(blocks.packed), 0, out.shape[1]
    while done < len(out):
        at, sample = start + done, (start + done) // each
        members = min(GROUP, len(out) - done, (sample + 1) * each - at)
        _enter(blocks, queries, at, members, group)
        group.fullest[:], group.patience[:] = crowded(k), blocks.size // RECHECK
        _sift(blocks, sample, group, members, k)
        for i in range(members):
            tied[done + i] = _finish(blocks, group, i, ordered, out[done + i])
        done += members


@bare_kernel
def _pack_all(blocks: Blocks) -> None:
    for sample in range(len(blocks.packed)):
        for b in range(blocks.packed.shape[1]):
            _pack(blocks, sample, b, blocks.packed[sample, b])


@helper
def _pack(blocks: Blocks, sample: int, b: int, block: Array) -> None:
    first, last = sample * blocks.size + b * BLOCK, (sample + 1) * blocks.size - 1
    d, zero = len(block) - 1, splat(np.float32(0))
    for i in range(0, BLOCK, LANES):
        squares = zero
        for a in range(d):
            # On a slant, which meets every cache line whether points are stored by row or by axis.
            for ahead in range(2 * BLOCK, 2 * BLOCK + LANES, 8):
                prefetch(blocks.points, (first + i + ahead + (a & 7), a))
            x = _clipped(blocks, a, load_rows(blocks.points, first + i, last, a))
            store(block, (a, i), x)
            squares = fma(x, x, squares)
        store(block, (d, i), squares if blocks.norm.power == 2 else zero)


@bare_kernel
def _enter(blocks: Blocks, queries: Array, first: int, members: int, group: Group) -> None:
    group.lengths[:], group.bounds[:], zero = 0, -np.inf, splat(np.float32(0))
    factor, largest = -2 if blocks.norm.power == 2 else 1, FARTHEST ** (blocks.norm.power / 2)
    for i in range(0, members, LANES):
        sizes = zero
        for a in range(queries.shape[1]):
            given = load_rows(queries, first + i, first + members - 1, a)
            q = _clipped(blocks, a, given)
            store(group.given, (i // LANES, a, 0), given)
            store(group.queries, (i // LANES, a, 0), fma(q, factor, zero))
            sizes = grown(blocks.norm, sizes, q)
        store(group.sizes, i, sizes)
        answered = (sizes < largest / 2) & leading(members - i)
        store(group.bounds, i, where(answered, splat(np.float32(np.inf)), -np.inf))


@helper
def _clipped(blocks: Blocks, axis: int, x: Array) -> Array:
    return minimum(maximum(rounded(blocks.frame, axis, x), -FARTHEST), FARTHEST)


@bare_kernel
def _sift(blocks: Blocks, sample: int, group: Group, members: int, k: int) -> None:
    d, ahead = len(group.block) - 1, blocks.packed.shape[1] > 0
    for b in range(-(-blocks.size // BLOCK)):
        row, filled, full = sample * blocks.size + b * BLOCK, blocks.size - b * BLOCK, False
        block = blocks.packed[sample, b] if ahead else group.block
        if not ahead:
            _pack(blocks, sample, b, block)
        for i in range(0, members, 4):
            s0 = s1 = s2 = s3 = load_tile(block, (d, 0))
            queries, lane = group.queries[np.uint64(i // LANES)], i % LANES
            for a in range(d):
                rolled()
                p = load_tile(block, (a, 0))
                s0 = grown_tile(blocks.norm, s0, p, queries[a, lane])
                s1 = grown_tile(blocks.norm, s1, p, queries[a, lane + 1])
                s2 = grown_tile(blocks.norm, s2, p, queries[a, lane + 2])
                s3 = grown_tile(blocks.norm, s3, p, queries[a, lane + 3])
            full |= _offer(s0, row, filled, group, i)
            full |= _offer(s1, row, filled, group, i + 1)
            full |= _offer(s2, row, filled, group, i + 2)
            full |= _offer(s3, row, filled, group, i + 3)
        if full and not _cut_back_crowded(blocks, group, members, k):
            return


@helper
def _offer(tile: tuple[Array, ...], row: int, filled: int, group: Group, i: int) -> bool:
    """Offer a block's scores to one query; returns whether its list is then full."""
    bound, lowest = group.bounds[np.uint64(i)], tile[0]
    for j in range(1, TILE):
        lowest = minimum(lowest, tile[j])
    if not lowest <= bound:
        return False
    m, distances, rows = group.lengths[i], group.distances[i], group.rows[i]
    for j in range(TILE):
        mask = (tile[j] <= bound) & leading(max(filled - j * LANES, 0))
        m = offer(distances, rows, m, tile[j], load(group.places, j * LANES) + row, mask)
    group.lengths[i] = m
    return m >= group.fullest[i]


@helper
def _cut_back_crowded(blocks: Blocks, group: Group, members: int, k: int) -> bool:
    """Returns whether any query is still being answered."""
    busy = False
    for i in range(members):
        if group.lengths[i] >= group.fullest[i]:
            _cut_back(blocks, group, i, k, spare(k))
        busy |= group.bounds[i] > -np.inf
    return busy


@helper
def _cut_back(blocks: Blocks, group: Group, i: int, k: int, slack: int) -> None:
    distances, m, size = group.distances[i], group.lengths[i], group.sizes[i]
    score = np.float64(kth_bound(distances, m, k, slack))
    # A score is off by at most ε(|p|² + |q|²) ≤ ε(3|q|² + 2|p − q|²), and so is the k-th best's.
    # The same holds without the squares.
    squared = blocks.norm.power == 2
    epsilon = (group.queries.shape[1] + 4) * 2.0**-22
    bound = score + 2.1 * epsilon * (3 * size + 2 * abs(score + size * squared)) + 1e-30
    m = keep_within(distances, group.rows[i], m, bound)
    stuck = score > (FARTHEST**1.5 if squared else FARTHEST**0.75)
    if m > k + slack:  # some tie, and so will more
        group.fullest[i] = roomy(k)
    if m > 2 * k + 16:
        group.patience[i] -= m
        stuck |= group.patience[i] < 0
        _recheck(blocks, group, i, m)
        shortlist.keep_nearest(group.exact, group.rows[i], m, k + 1, group.scratch.keys)
        m = k + 1  # one more than is needed, to show a tie
        for j in range(m):
            scaled = group.exact[j] * blocks.frame.scale
            distances[j] = scaled * blocks.frame.scale - size if squared else scaled
    group.lengths[i], group.bounds[i] = (0, -np.inf) if stuck else (m, bound)


@helper
def _recheck(blocks: Blocks, group: Group, i: int, m: int) -> None:
    rows, exact = group.rows[i], group.exact
    exact[:m] = 0
    for a, q in enumerate(group.given[i // LANES, :, i % LANES]):
        for j in range(m):
            exact[j] = grown(blocks.norm, exact[j], blocks.points[np.uint32(rows[j]), a] - q)


@helper
def _finish(blocks: Blocks, group: Group, i: int, ordered: bool, out: Array) -> bool:
    if group.lengths[i]:
        _cut_back(blocks, group, i, len(out), np.int64(0))
    m = group.lengths[i]
    if m == 0:
        out[0] = UNANSWERED
        return False
    ordered &= len(out) > 1
    if ordered or m > len(out):  # or else these are the neighbours, whatever their distances
        _recheck(blocks, group, i, m)
    return shortlist.finish(group.exact, group.rows[i], m, ordered, group.scratch, out)
