"""Search of a k-d tree by packets of neighbouring queries, one query to a lane.

A packet walks the tree together, which shares the cost of each step. At a leaf, only the queries
whose balls reach its box look at its points.
"""

from typing import NamedTuple

import numpy as np

from montecarlo.neighbours import shortlist
from montecarlo.neighbours.jit import bare_kernel, helper
from montecarlo.neighbours.shortlist import crowded, heapsort, keep_within, kth_bound, offer, spare
from montecarlo.neighbours.simd import (
    LANES,
    count,
    first,
    fma,
    leading,
    least,
    load,
    maximum,
    minimum,
    splat,
    where,
)
from montecarlo.neighbours.tree import AXIS, CHILD, COPIES, START, STOP, Tree, depth, route
from theory.basics import Array


class Packet(NamedTuple):
    """Each lane's query, its shortlist, and the bound beyond which no point can matter."""

    queries: Array  # axis, lane
    distances: Array
    rows: Array
    lengths: Array
    bounds: Array
    seen: Array  # the run of points that each lane looked at first
    effort: Array  # one number: how many points all lanes have looked at


def walk(
    tree: Tree, columns: Array, homes: Array, start: int, stop: int, k: int
) -> tuple[Array, Array]:
    """The k nearest rows to the routed queries from `start` to `stop`, and their ties."""
    return _walked(tree, columns, homes, start, stop, k)[:2]


def share_looked_at(tree: Tree, queries: Array, k: int) -> float:
    """How much of the first sample these queries must look at, on average."""
    columns, _, homes = route(tree, queries, 1)
    return _walked(tree, columns, homes, 0, len(queries), k)[2] / len(queries) / tree.size


def _walked(
    tree: Tree, columns: Array, homes: Array, start: int, stop: int, k: int
) -> tuple[Array, Array, int]:
    room = shortlist.capacity(k)
    packet = Packet(
        np.empty((len(columns), LANES)),
        np.empty((LANES, room)),
        np.empty((LANES, room), np.int32),
        np.empty(LANES, np.int64),
        np.zeros(LANES),
        np.empty((LANES, 2), np.int64),
        np.zeros(1, np.int64),
    )
    out, stack = np.empty((stop - start, k), np.int32), np.empty(depth(tree) + 2, np.int64)
    tied = np.empty(stop - start, bool)
    _walk(tree, columns, homes, start, packet, stack, np.empty(room, np.float32), out, tied)
    return out, tied, int(packet.effort[0])


@bare_kernel
def _walk(
    tree: Tree,
    columns: Array,
    homes: Array,
    start: int,
    packet: Packet,
    stack: Array,
    ranks: Array,
    out: Array,
    tied: Array,
) -> None:
    (total, k), done = out.shape, 0
    while done < total:
        lanes, at = min(LANES, total - done), start + done
        root = tree.nodes[homes[at], START] // tree.size
        while tree.nodes[homes[at + lanes - 1], START] >= (root + 1) * tree.size:
            lanes -= 1  # a packet stays within one sample
        for a in range(len(columns)):
            for lane in range(LANES):
                packet.queries[a, lane] = columns[a, at + lane]
        for lane in range(lanes):
            _look_at_home(tree, root, homes[at + lane], packet, lane, k)
        _descend(tree, root, packet, leading(lanes), stack, k)
        for lane in range(lanes):
            distances, rows, m = packet.distances[lane], packet.rows[lane], packet.lengths[lane]
            if k == 1:
                out[done + lane, 0], tied[done + lane] = rows[0], m > 1
                continue
            if m > k + LANES:
                m = keep_within(distances, rows, m, kth_bound(distances, m, k))
            tied[done + lane] = shortlist.write_nearest(distances, rows, m, ranks, out[done + lane])
        done += lanes


@helper
def _look_at_home(tree: Tree, root: int, home: int, packet: Packet, lane: int, k: int) -> None:
    """A first bound, from the points stored in and around the query's own leaf."""
    start, stop = _span(tree, home, k)
    lacking = max(k + k // 2 - (stop - start), 0)
    end = (root + 1) * tree.size
    stop = min(stop + lacking // 2, end)
    start = max(min(start, stop - k - k // 2), end - tree.size)
    stop = min(max(stop, start + k + k // 2), end)
    packet.seen[lane, 0], packet.seen[lane, 1] = start, stop
    packet.lengths[lane], packet.bounds[lane] = 0, np.inf
    _look(tree, start, stop, packet, lane, k)
    if k > 1:
        packet.lengths[lane] = _cut_back(packet, lane, packet.lengths[lane], k)


@helper
def _descend(tree: Tree, root: int, packet: Packet, lanes: int, stack: Array, k: int) -> None:
    stack[0], top = root, 1
    while top:
        top -= 1
        node, gaps = stack[top], splat(0.0)
        for a in range(len(packet.queries)):
            q = load(packet.queries, (a, 0))
            gap = q - minimum(maximum(q, tree.boxes[node, a, 0]), tree.boxes[node, a, 1])
            gaps = fma(gap, gap, gaps)
        reaching = (gaps <= load(packet.bounds, 0)) & lanes
        if not reaching:
            continue
        child, axis = tree.nodes[node, CHILD], tree.nodes[node, AXIS]
        if child >= 0:
            lower = (load(packet.queries, (axis, 0)) <= tree.boxes[child, axis, 1]) & reaching
            swap = 2 * count(lower) < count(reaching)  # most lanes' own side goes first
            stack[top], stack[top + 1], top = child + 1 - swap, child + swap, top + 2
            continue
        start, stop = _span(tree, node, k)
        while reaching:
            lane, reaching = first(reaching), reaching & (reaching - 1)
            seen_start, seen_stop = packet.seen[lane, 0], packet.seen[lane, 1]
            # The run seen first holds a whole leaf, so it cannot lie strictly inside this one.
            if start < seen_start:
                _look(tree, start, min(stop, seen_start), packet, lane, k)
            elif stop > seen_stop:
                _look(tree, max(start, seen_stop), stop, packet, lane, k)


@helper
def _span(tree: Tree, leaf: int, k: int) -> tuple[np.int64, np.int64]:
    start, stop = np.int64(tree.nodes[leaf, START]), np.int64(tree.nodes[leaf, STOP])
    return start, min(stop, start + k + 1) if tree.nodes[leaf, CHILD] == COPIES else stop


@helper
def _look(tree: Tree, start: int, stop: int, packet: Packet, lane: int, k: int) -> None:
    """Offer a run of points to one lane, two vectors at a time."""
    distances, rows, m = packet.distances[lane], packet.rows[lane], packet.lengths[lane]
    packet.effort[0] += stop - start
    for i in range(start, stop, 2 * LANES):
        these = those = splat(0.0)
        for a in range(len(tree.columns)):
            q = packet.queries[a, lane]
            this, that = load(tree.columns, (a, i)) - q, load(tree.columns, (a, i + LANES)) - q
            these, those = fma(this, this, these), fma(that, that, those)
        here, there = leading(stop - i), leading(max(stop - i - LANES, 0))
        bound = packet.bounds[lane]
        if k == 1:
            nearest = least(minimum(where(here, these, np.inf), where(there, those, np.inf)))
            if nearest <= bound:
                hits = (these <= nearest) & here | ((those <= nearest) & there) << LANES
                row = tree.rows[i + first(hits)]  # a leaf's rows ascend, so this is the lowest
                rows[0] = row if nearest < bound else min(row, rows[0])
                packet.bounds[lane], m = nearest, count(hits) + (m if nearest == bound else 0)
            continue
        here, there = here & (these <= bound), there & (those <= bound)
        m = offer(distances, rows, m, these, load(tree.rows, i), here)
        m = offer(distances, rows, m, those, load(tree.rows, i + LANES), there)
        if m >= crowded(k):
            m = _cut_back(packet, lane, m, k)
    packet.lengths[lane] = m


@helper
def _cut_back(packet: Packet, lane: int, m: int, k: int) -> int:
    distances, rows = packet.distances[lane], packet.rows[lane]
    packet.bounds[lane] = kth_bound(distances, m, k)
    m = keep_within(distances, rows, m, packet.bounds[lane])
    if m > k + spare(k):
        heapsort(distances, rows, m)
        packet.bounds[lane], m = distances[k - 1], k + 1  # the one more shows a tie
    return m
