"""Search in many dimensions: a blocked scan in single precision, then an exact recheck.

The scan ranks by |p|² − 2p·q, which is fast but rounds. Its error is bounded, so a shortlist kept
that much wider is sure to hold the true neighbours. A query whose shortlist will not shrink, among
ties or far from the origin, is handed back for the tree to answer.
"""

from typing import NamedTuple

import numpy as np

from montecarlo.neighbours import shortlist
from montecarlo.neighbours.jit import bare_kernel, helper, kernel
from montecarlo.neighbours.shortlist import crowded, keep_within, kth_bound, offer
from montecarlo.neighbours.simd import LANES, fma, leading, load, minimum
from theory.basics import Array

BLOCK = 4 * LANES  # points, which with TILE queries fill the registers
TILE = 4
GROUP = 64  # queries that share each block while it is in the cache
UNANSWERED = -1
FARTHEST = 1e12  # in units of the data's spread; beyond it single precision could overflow


class Blocks(NamedTuple):
    points: Array
    packed: Array  # sample, block, axis, point: centred and scaled, with |p|² as a last axis
    centre: Array
    scale: float

    @classmethod
    def of(cls, points: Array, samples: int) -> "Blocks":
        (n, d), some = points.shape, points[:: 1 + len(points) // 64]
        centre = np.median(some, axis=0)
        scale = 1 / float(np.median(abs(some - centre).max(axis=1)) or 1)
        shape = samples, -(-n // samples // BLOCK), d + 1, BLOCK
        # On a cache line's boundary, so that no vector is loaded from two.
        buffer = np.empty(np.prod(shape) + LANES, np.float32)
        packed = buffer[-buffer.ctypes.data % 64 // 4 :][: np.prod(shape)].reshape(shape)
        blocks = cls(np.empty((n, d)), packed, centre, scale)
        _pack(points, blocks)
        return blocks


class Group(NamedTuple):
    """Each query's −2q, its |q|², its shortlist, and the score beyond which no point matters."""

    queries: Array
    norms: Array
    distances: Array
    rows: Array
    lengths: Array
    bounds: Array


@kernel
def scan(
    blocks: Blocks, queries: Array, each: int, start: int, stop: int, k: int
) -> tuple[Array, Array]:
    """The k nearest rows, or UNANSWERED, and ties. Each sample has `each` of the queries."""
    d, size = queries.shape[1], len(blocks.points) // len(blocks.packed)
    room = crowded(k) + BLOCK + 2 * LANES
    group = Group(
        np.zeros((GROUP, d), np.float32),
        np.empty(GROUP, np.float32),
        np.empty((GROUP, room), np.float32),
        np.empty((GROUP, room), np.int32),
        np.empty(GROUP, np.int64),
        np.empty(GROUP, np.float32),
    )
    exact, ranks = np.empty(room), np.empty(room, np.float32)
    out, offsets = np.empty((stop - start, k), np.int32), np.arange(BLOCK, dtype=np.int32)
    at, tied = start, np.empty(stop - start, np.bool_)
    while at < stop:
        sample = at // each
        members = min(GROUP, stop - at, (sample + 1) * each - at)
        _enter(blocks, queries[at : at + members], group)
        _sift(blocks.packed[sample], sample * size, size, group, members, offsets, k)
        for i in range(members):
            own = at + i - start
            tied[own] = _recheck(blocks.points, queries[at + i], group, i, exact, ranks, out[own])
        at += members
    return out, tied


@bare_kernel
def _pack(points: Array, blocks: Blocks) -> None:
    (samples, count), d = blocks.packed.shape[:2], points.shape[1]
    size = len(points) // samples
    for s in range(samples):
        for b in range(count):
            block, first = blocks.packed[s, b], s * size + b * BLOCK
            filled = min(BLOCK, size - b * BLOCK)
            block[:] = 0
            for a in range(d):
                for i in range(filled):
                    x = blocks.points[np.uint64(first + i), a] = points[np.uint64(first + i), a]
                    block[a, i] = min(
                        max((x - blocks.centre[a]) * blocks.scale, -FARTHEST), FARTHEST
                    )
                for i in range(BLOCK):
                    block[d, i] += block[a, i] ** 2


@bare_kernel
def _enter(blocks: Blocks, queries: Array, group: Group) -> None:
    group.lengths[:], group.bounds[:] = 0, -np.inf
    for i in range(len(queries)):
        norm = 0.0
        for a in range(queries.shape[1]):
            q = (queries[i, a] - blocks.centre[a]) * blocks.scale
            group.queries[i, a], norm = -2 * min(max(q, -FARTHEST), FARTHEST), norm + q * q
        if norm < FARTHEST:
            group.norms[i], group.bounds[i] = norm, np.inf


@bare_kernel
def _sift(
    packed: Array, first: int, size: int, group: Group, members: int, offsets: Array, k: int
) -> None:
    d = packed.shape[1] - 1
    for b in range(len(packed)):
        block, busy = packed[b], False
        for i in range(BLOCK):
            offsets[i] = first + b * BLOCK + i
        for i in range(0, members, TILE):
            s0 = s1 = s2 = s3 = _axis(block, d)
            for a in range(d):
                p = _axis(block, a)
                s0, s1 = _add(p, group.queries[i, a], s0), _add(p, group.queries[i + 1, a], s1)
                s2, s3 = _add(p, group.queries[i + 2, a], s2), _add(p, group.queries[i + 3, a], s3)
            filled = size - b * BLOCK
            busy |= _offer(s0, offsets, filled, group, i, k)
            busy |= _offer(s1, offsets, filled, group, i + 1, k)
            busy |= _offer(s2, offsets, filled, group, i + 2, k)
            busy |= _offer(s3, offsets, filled, group, i + 3, k)
        if not busy:
            return
        for i in range(members):
            if group.lengths[i] >= (crowded(k) if group.bounds[i] < np.inf else 2 * k):
                _cut_back(group, i, k)


@helper
def _axis(block: Array, a: int) -> tuple[Array, ...]:
    p0, p1 = load(block, (a, 0)), load(block, (a, LANES))
    return p0, p1, load(block, (a, 2 * LANES)), load(block, (a, 3 * LANES))


@helper
def _add(p: tuple[Array, ...], q: float, s: tuple[Array, ...]) -> tuple[Array, ...]:
    return fma(p[0], q, s[0]), fma(p[1], q, s[1]), fma(p[2], q, s[2]), fma(p[3], q, s[3])


@helper
def _offer(s: tuple[Array, ...], rows: Array, filled: int, group: Group, i: int, k: int) -> bool:
    """Offer a block's scores to one query; returns whether that query is still being answered."""
    bound = group.bounds[i]
    if minimum(minimum(s[0], s[1]), minimum(s[2], s[3])) <= bound:
        m, distances, listed = group.lengths[i], group.distances[i], group.rows[i]
        for j, scores in enumerate(s):
            mask = (scores <= bound) & leading(max(filled - j * LANES, 0))
            m = offer(distances, listed, m, scores, load(rows, j * LANES), mask)
        group.lengths[i] = m
    return bound > -np.inf


@bare_kernel
def _cut_back(group: Group, i: int, k: int) -> None:
    distances, m, norm = group.distances[i], group.lengths[i], group.norms[i]
    score = np.float64(kth_bound(distances, m, k))
    # A score is off by at most ε(|p|² + |q|²) ≤ ε(3|q|² + 2|p − q|²), and so is the k-th best's.
    epsilon = (group.queries.shape[1] + 4) * 2.0**-22
    bound = score + 2.1 * epsilon * (3 * norm + 2 * abs(score + norm)) + 1e-30
    m = keep_within(distances, group.rows[i], m, bound)
    stuck = m > 2 * k + LANES or score > FARTHEST**1.5
    group.lengths[i], group.bounds[i] = (0, -np.inf) if stuck else (m, bound)


@bare_kernel
def _recheck(
    points: Array, query: Array, group: Group, i: int, exact: Array, ranks: Array, out: Array
) -> bool:
    if group.lengths[i]:
        _cut_back(group, i, len(out))
    rows, m = group.rows[i], group.lengths[i]
    if m == 0:
        out[0] = UNANSWERED
        return False
    for j in range(m):
        exact[j] = _squared_distance(points[rows[j]], query)
    return shortlist.write_nearest(exact, rows, m, ranks, out)


def _squared_distance(p: Array, q: Array) -> float:
    total = 0.0
    for a in range(len(p)):
        total += (p[a] - q[a]) ** 2
    return total


_squared_distance = kernel(_squared_distance, _nrt=False, fastmath={"reassoc", "contract"})
