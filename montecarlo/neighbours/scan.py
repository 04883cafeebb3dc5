"""Search in many dimensions: a blocked scan in single precision, then an exact recheck.

Euclid's distance is ranked by |p|² − 2p·q. That is fast but rounds, as the others do. The error is
bounded, so a shortlist kept that much wider is sure to hold the true neighbours. One that will not
shrink, among ties or far from the origin, is rechecked on the way. A query that needs too much of
that is handed back for the tree to answer.
"""

from typing import NamedTuple

import numpy as np

from montecarlo.neighbours import shortlist
from montecarlo.neighbours.blocks import (
    BLOCK,
    FARTHEST,
    Blocks,
    clipped,
    pack,
    room_for,
    rounding_of,
)
from montecarlo.neighbours.cover import Cover, measure
from montecarlo.neighbours.jit import bare_kernel, helper
from montecarlo.neighbours.norms import grown, grown_tile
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
    minimum,
    rolled,
    splat,
    store,
    where,
)
from theory import Array

GROUP = 128  # queries that share each block while it is in the cache, four at a time
IDLE = GROUP  # a query that wants nothing, to make up a four
UNANSWERED = -1
RECHECK = 32  # points that are scanned in the time that it takes to recheck one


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
    apart: Array  # ball, query: from each centre
    homes: Array  # the nearest
    listed: Array  # those that scan the present ball
    places: Array  # the rows of a block
    exact: Array
    block: Array  # room to pack one
    scratch: Scratch


def scan(
    blocks: Blocks, cover: Cover, queries: Array, start: int, stop: int, k: int, ordered: bool
) -> tuple[Array, Array]:
    """The k nearest rows to a run of the queries, or UNANSWERED, and their ties."""
    room, d = shortlist.capacity(k) + BLOCK, queries.shape[1]
    group = Group(
        room_for(GROUP // LANES + 1, d, LANES),
        np.empty((GROUP // LANES, d, LANES)),
        np.empty(GROUP, np.float32),
        np.empty((GROUP, room), np.float32),
        np.empty((GROUP, room), np.int32),
        np.empty(GROUP, np.int64),
        np.empty(GROUP + 1, np.float32),
        np.empty(GROUP, np.int64),
        np.empty(GROUP, np.int64),
        np.empty((len(cover.centres), GROUP), np.float32),
        np.zeros(GROUP, np.float32),
        np.empty(GROUP + 4, np.uint32),
        np.empty(BLOCK, np.int32),
        np.empty(room),
        room_for(d + 1, BLOCK),
        shortlist.scratch(room),
    )
    group.queries[-1] = 0
    out, tied = np.empty((stop - start, k), np.int32), np.empty(stop - start, bool)
    _scan(blocks, cover, queries, start, group, ordered, out, tied)
    return out, tied


@bare_kernel
def _scan(
    blocks: Blocks,
    cover: Cover,
    queries: Array,
    start: int,
    group: Group,
    ordered: bool,
    out: Array,
    tied: Array,
) -> None:
    each, done, k = len(queries) // len(cover.sizes), 0, out.shape[1]
    while done < len(out):
        at, sample = start + done, (start + done) // each
        members = min(GROUP, len(out) - done, (sample + 1) * each - at)
        _enter(blocks, cover, queries, at, members, group)
        group.fullest[:], group.patience[:] = crowded(k), blocks.size // RECHECK
        for ball in range(cover.sizes.shape[1]):
            _sift(blocks, cover, sample, ball, group, _at_home(group, members, ball), k)
        if len(cover.centres):
            _look_around(blocks, cover, sample, group, members, k)
        for i in range(members):
            tied[done + i] = _finish(blocks, group, i, ordered, out[done + i])
        done += members


@bare_kernel
def _enter(
    blocks: Blocks, cover: Cover, queries: Array, first: int, members: int, group: Group
) -> None:
    group.lengths[:], group.bounds[:], zero = 0, -np.inf, splat(np.float32(0))
    factor, largest = -2 if blocks.norm.power == 2 else 1, FARTHEST ** (blocks.norm.power / 2)
    for i in range(0, members, LANES):
        sizes, own = zero, group.queries[i // LANES]
        for a in range(queries.shape[1]):
            given = load_rows(queries, first + i, first + members - 1, a)
            q = clipped(blocks, a, given)
            store(group.given, (i // LANES, a, 0), given)
            store(own, (a, 0), fma(q, factor, zero))
            sizes = grown(blocks.norm, sizes, q)
        store(group.sizes, i, sizes)
        answered = (sizes < largest / 2) & leading(members - i)
        store(group.bounds, i, where(answered, splat(np.float32(np.inf)), -np.inf))
        if len(cover.centres):
            homes, _ = measure(blocks.norm, own, 0, 1 / factor, cover.centres, group.apart, i)
            store(group.homes, i, homes)


@helper
def _look_around(
    blocks: Blocks, cover: Cover, sample: int, group: Group, members: int, k: int
) -> None:
    """With the bounds that each query's own ball gives, scan the other balls that they reach."""
    for i in range(members):
        if group.lengths[i] >= k:
            _cut_back(blocks, group, i, k, spare(k))
    for ball, radius in enumerate(cover.radii[sample]):
        count = _reaching(blocks, group, members, ball, radius)
        _sift(blocks, cover, sample, ball, group, count, k)


@helper
def _at_home(group: Group, members: int, ball: int) -> int:
    """List the queries whose nearest centre is this ball's; returns how many."""
    count = 0
    for i in range(members):
        group.listed[np.uint64(count)] = i
        count += group.homes[i] == ball
    return count


@helper
def _reaching(blocks: Blocks, group: Group, members: int, ball: int, radius: float) -> int:
    """List the others that may have a neighbour in it."""
    count, squared, surely = 0, blocks.norm.power == 2, 1 - rounding_of(group.queries.shape[1])
    for i, apart in enumerate(group.apart[ball, :members]):
        gap = max(surely * (np.sqrt(apart) if squared else apart) - radius, 0.0)
        score = gap * gap - group.sizes[i] if squared else gap
        group.listed[np.uint64(count)] = i
        count += (score <= group.bounds[i]) & (group.homes[i] != ball)
    return count


@bare_kernel
def _sift(
    blocks: Blocks, cover: Cover, sample: int, ball: int, group: Group, count: int, k: int
) -> None:
    """Offer a ball's points to the listed queries."""
    d, size, listed = len(group.block) - 1, cover.sizes[sample, ball], group.listed
    listed[count : count + 4] = IDLE
    for b in range(-(-size // BLOCK) if count else 0):
        at, filled, full = cover.firsts[sample, ball] + b, size - b * BLOCK, False
        block = blocks.packed[at] if len(blocks.packed) else group.block
        rows = cover.rows[at] if len(cover.rows) else group.places
        if not len(blocks.packed):
            pack(blocks, sample, b, block)
        for j in range(BLOCK):
            group.places[j] = sample * size + b * BLOCK + j
        for j in range(0, count, 4):
            i0, i1, i2, i3 = listed[j], listed[j + 1], listed[j + 2], listed[j + 3]
            s0 = s1 = s2 = s3 = load_tile(block, (d, 0))
            for a in range(d):
                rolled()
                p = load_tile(block, (a, 0))
                s0 = grown_tile(blocks.norm, s0, p, _coordinate(group, i0, a))
                s1 = grown_tile(blocks.norm, s1, p, _coordinate(group, i1, a))
                s2 = grown_tile(blocks.norm, s2, p, _coordinate(group, i2, a))
                s3 = grown_tile(blocks.norm, s3, p, _coordinate(group, i3, a))
            full |= _offer(s0, rows, filled, group, i0)
            full |= _offer(s1, rows, filled, group, i1)
            full |= _offer(s2, rows, filled, group, i2)
            full |= _offer(s3, rows, filled, group, i3)
        if full and not _cut_back_crowded(blocks, group, count, k):
            return


@helper
def _coordinate(group: Group, i: int, axis: int) -> float:
    return group.queries[np.uint64(i // LANES), axis, np.uint64(i % LANES)]


@helper
def _offer(tile: tuple[Array, ...], places: Array, filled: int, group: Group, i: int) -> bool:
    """Offer a block's scores to one query; returns whether its list is then full."""
    bound, lowest = group.bounds[np.uint64(i)], tile[0]
    for j in range(1, TILE):
        lowest = minimum(lowest, tile[j])
    if not lowest <= bound:
        return False
    m, distances, rows = group.lengths[i], group.distances[i], group.rows[i]
    for j in range(TILE):
        mask = (tile[j] <= bound) & leading(max(filled - j * LANES, 0))
        m = offer(distances, rows, m, tile[j], load(places, j * LANES), mask)
    group.lengths[i] = m
    return m >= group.fullest[i]


@helper
def _cut_back_crowded(blocks: Blocks, group: Group, count: int, k: int) -> bool:
    """Returns whether any listed query is still being answered."""
    busy = False
    for i in group.listed[:count]:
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
    epsilon = rounding_of(group.queries.shape[1])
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
