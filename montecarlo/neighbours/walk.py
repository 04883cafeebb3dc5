"""Search of a k-d tree by packets of neighbouring queries, one query to a lane.

A packet walks the tree together, which shares the cost of each step. At a leaf, only the queries
whose balls reach its box look at its points.
"""

from typing import NamedTuple

import numpy as np

from montecarlo.neighbours import shortlist
from montecarlo.neighbours.descent import next_leaf, packet_at, set_out, span
from montecarlo.neighbours.jit import bare_kernel, helper, kernel
from montecarlo.neighbours.norms import grown
from montecarlo.neighbours.shortlist import (
    FEW,
    Scratch,
    crowded,
    keep_within,
    kth_bound,
    offer,
    spare,
)
from montecarlo.neighbours.simd import (
    LANES,
    count,
    first,
    leading,
    least,
    load,
    minimum,
    splat,
    store,
)
from montecarlo.neighbours.ties import mixed
from montecarlo.neighbours.tree import CHILD, COPIES, Tree, route
from theory import Array

FIRST_LOOK = 48  # points at the least, since a leaf in a tail may hold just one
RUN = 64  # points, of which a mask has a bit for each
FEW_AXES = 4  # beyond which most points miss the bound, so that it pays to ask first
BEYOND = np.repeat([0, np.inf], 2 * LANES)  # read at an offset, it masks the end of a run
LOOSEST = np.finfo(float).max


class Packet(NamedTuple):
    """Each lane's query, its shortlist, and the bound beyond which no point can matter."""

    queries: Array  # axis, lane
    distances: Array
    rows: Array
    lengths: Array
    bounds: Array
    seen: Array  # the run of points that each lane looked at first
    effort: Array  # one number: how many points all lanes have looked at
    scratch: Scratch
    beyond: Array


def walk(
    tree: Tree, columns: Array, homes: Array, start: int, stop: int, k: int, ordered: bool
) -> tuple[Array, Array]:
    """The k nearest rows to the routed queries from `start` to `stop`, and their ties."""
    if not is_discrete(columns[0, start:stop]):
        return _walked(tree, columns, homes, start, stop, k, ordered)[:2]
    columns, homes, which = _distinct(columns, homes, start, stop)
    found, tied, _ = _walked(tree, columns, homes, 0, len(homes), k, ordered)
    return found.take(which, axis=0), tied.take(which)


def is_discrete(values: Array, share: float = 0.5) -> bool:
    """Whether this share of the first few repeat an earlier one."""
    some = values[:32].tolist()
    return len(some) - len(set(some)) >= share * len(some)


def share_looked_at(tree: Tree, queries: Array, k: int) -> float:
    """How much of the first sample these queries must look at, on average."""
    columns, _, homes = route(tree, queries, 1)
    return _walked(tree, columns, homes, 0, len(queries), k, False)[2] / len(queries) / tree.size


@kernel
def _walked(
    tree: Tree, columns: Array, homes: Array, start: int, stop: int, k: int, ordered: bool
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
        shortlist.scratch(room + RUN),
        BEYOND.copy(),
    )
    out, stack = np.empty((stop - start, k), np.int32), np.empty(tree.depth + 2, np.int64)
    tied = np.empty(stop - start, np.bool_)
    _walk(tree, columns, homes, start, packet, stack, ordered, out, tied)
    return out, tied, packet.effort[0]


@kernel
def _distinct(columns: Array, homes: Array, start: int, stop: int) -> tuple[Array, Array, Array]:
    """The queries without most of their copies, and which of those each one is. Copies share a
    leaf, so a small table of the latest ones finds them."""
    n = stop - start
    kept, own = np.zeros((len(columns), n + LANES)), np.full(n + 1, -1, np.int32)
    which, latest, m = np.empty(n, np.intp), np.full(1024, n), 0
    for i in range(start, stop):
        key = np.uint64(0)
        for a in range(len(columns)):
            kept[a, m] = columns[a, i]
            key = mixed(key ^ np.float64(columns[a, i]).view(np.uint64))
        slot = key % np.uint64(1024)
        same = own[latest[slot]] == homes[i]
        for a in range(len(columns)):
            same &= kept[a, latest[slot]] == columns[a, i]
        if not same:
            own[m], latest[slot], m = homes[i], m, m + 1
        which[i - start] = latest[slot]
    return kept, own[:m], which


@bare_kernel
def _walk(
    tree: Tree,
    columns: Array,
    homes: Array,
    start: int,
    packet: Packet,
    stack: Array,
    ordered: bool,
    out: Array,
    tied: Array,
) -> None:
    (total, k), done = out.shape, 0
    while done < total:
        at = start + done
        root, lanes = packet_at(tree, homes, at, start + total)
        for a in range(len(columns)):
            for lane in range(LANES):
                packet.queries[a, lane] = columns[a, at + lane]
        low = 0
        for high in range(1, lanes + 1):
            if high == lanes or homes[at + high] != homes[at + low]:
                _look_at_home(tree, root, homes[at + low], packet, leading(high) ^ leading(low), k)
                low = high
        _look_around(tree, root, homes[at], packet, leading(lanes), stack, k)
        for lane in range(lanes):
            distances, rows, m = packet.distances[lane], packet.rows[lane], packet.lengths[lane]
            if k == 1:
                out[done + lane, 0], tied[done + lane] = rows[0], m > 1
            else:
                own = out[done + lane]
                tied[done + lane] = shortlist.finish(
                    distances, rows, m, ordered, packet.scratch, own
                )
        done += lanes


@helper
def _look_at_home(tree: Tree, root: int, home: int, packet: Packet, lanes: int, k: int) -> None:
    """First bounds for the lanes that share a leaf, from the points stored in and around it."""
    start, stop = span(tree, home, k)
    wanted = k + 1 if tree.nodes[home, CHILD] == COPIES else max(k + k // 2, FIRST_LOOK)
    lacking = max(wanted - (stop - start), 0)
    end = (root + 1) * tree.size
    stop = min(stop + lacking // 2, end)
    start = max(min(start, stop - wanted), end - tree.size)
    stop = min(max(stop, start + wanted), end)
    while lanes:
        lane, lanes = first(lanes), lanes & (lanes - 1)
        packet.seen[lane, 0], packet.seen[lane, 1] = start, stop
        bound = _first_bound(tree, start, stop, packet, lane, k) if 1 < k <= FEW else LOOSEST
        packet.lengths[lane], packet.bounds[lane] = 0, bound
        _look(tree, start, stop, packet, lane, k)
        if k > FEW:
            packet.lengths[lane] = _cut_back(packet, lane, packet.lengths[lane], k)


@helper
def _first_bound(tree: Tree, start: int, stop: int, packet: Packet, lane: int, k: int) -> float:
    """Deal a run into groups: the k-th of their nearest is a close bound, found with no branch."""
    these = those = splat(np.inf)
    for i in range(start, stop, 2 * LANES):
        some, others = _distances(tree, i, stop, packet, lane)
        these, those = minimum(these, some), minimum(those, others)
    nearest = packet.scratch.keys
    if 2 * k <= LANES:
        store(nearest, 0, minimum(these, those))
        return shortlist.kth_by_rank(nearest, LANES, k)
    store(nearest, 0, these)
    store(nearest, LANES, those)
    return shortlist.kth_by_rank(nearest, 2 * LANES, k)


@helper
def _look_around(
    tree: Tree, root: int, home: int, packet: Packet, lanes: int, stack: Array, k: int
) -> None:
    top = set_out(tree, root, home, packet.queries, packet.bounds, lanes, stack)
    stack[top], top = home, top + 1  # it need not be the other lanes' home
    while top:
        leaf, reaching, top = next_leaf(tree, packet.queries, packet.bounds, lanes, stack, top)
        start, stop = span(tree, leaf, k)
        while reaching:
            lane, reaching = first(reaching), reaching & (reaching - 1)
            seen_start, seen_stop = packet.seen[lane, 0], packet.seen[lane, 1]
            # The run seen first holds a whole leaf, so it cannot lie strictly inside this one.
            before = start < seen_start
            low, high = (start, min(stop, seen_start)) if before else (max(start, seen_stop), stop)
            if low < high:
                _look(tree, low, high, packet, lane, k)


@helper
def _look(tree: Tree, start: int, stop: int, packet: Packet, lane: int, k: int) -> None:
    """Offer a run of points to one lane."""
    packet.effort[0] += stop - start
    if k == 1:
        for at in range(start, stop, RUN):
            _look_for_one(tree, at, min(at + RUN, stop), packet, lane)
        return
    distances, rows, m = packet.distances[lane], packet.rows[lane], packet.lengths[lane]
    for i in range(start, stop, 2 * LANES):
        (these, those), bound = _distances(tree, i, stop, packet, lane), packet.bounds[lane]
        if len(tree.columns) > FEW_AXES and not minimum(these, those) <= bound:
            continue
        m = offer(distances, rows, m, these, load(tree.rows, i), these <= bound)
        m = offer(distances, rows, m, those, load(tree.rows, i + LANES), those <= bound)
        if m >= crowded(k):
            m = _cut_back(packet, lane, m, k)
    packet.lengths[lane] = m


@helper
def _look_for_one(tree: Tree, start: int, stop: int, packet: Packet, lane: int) -> None:
    """The list is then one row, and its length counts the points that are as near."""
    lows, seen, bound = splat(np.inf), packet.scratch.keys, packet.bounds[lane]
    for i in range(0, stop - start, 2 * LANES):
        these, those = _distances(tree, start + i, stop, packet, lane)
        store(seen, i, these)
        store(seen, i + LANES, those)
        lows = minimum(lows, minimum(these, those))
    if not lows <= bound:
        return
    nearest, hits = least(lows), 0
    for i in range(0, stop - start, 2 * LANES):
        hits |= ((load(seen, i) <= nearest) | (load(seen, i + LANES) <= nearest) << LANES) << i
    row, m = tree.rows[start + first(hits)], count(hits)
    while count(hits) > 1:
        hits &= hits - 1
        row = min(row, tree.rows[start + first(hits)])
    if nearest == bound:
        row, m = min(row, packet.rows[lane, 0]), m + packet.lengths[lane]
    packet.rows[lane, 0], packet.lengths[lane], packet.bounds[lane] = row, m, nearest


@helper
def _distances(tree: Tree, i: int, stop: int, packet: Packet, lane: int) -> tuple[Array, Array]:
    """To two vectors of points; infinite from `stop` on."""
    place = 2 * LANES - min(stop - i, 2 * LANES)
    these, those = load(packet.beyond, place), load(packet.beyond, place + LANES)
    for a in range(len(tree.columns)):
        q = packet.queries[a, np.uint64(lane)]
        this, that = load(tree.columns, (a, i)) - q, load(tree.columns, (a, i + LANES)) - q
        these, those = grown(tree.norm, these, this), grown(tree.norm, those, that)
    return these, those


@helper
def _cut_back(packet: Packet, lane: int, m: int, k: int) -> int:
    distances, rows = packet.distances[lane], packet.rows[lane]
    packet.bounds[lane] = kth_bound(distances, m, k, spare(k))
    m = keep_within(distances, rows, m, packet.bounds[lane])
    if m > k + spare(k):  # of those that tie, one more than is needed is kept to show it
        shortlist.keep_nearest(distances, rows, m, k + 1, packet.scratch.keys)
        return k + 1
    return m
