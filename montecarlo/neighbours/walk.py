"""Search of a k-d tree by packets of neighbouring queries, one query to a lane.

A packet walks the tree together, which shares the cost of each step. At a leaf, only the queries
whose balls reach its box look at its points.
"""

from typing import NamedTuple

import numpy as np

from montecarlo.neighbours import shortlist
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
    maximum,
    minimum,
    splat,
    store,
    where,
)
from montecarlo.neighbours.ties import mixed
from montecarlo.neighbours.tree import CHILD, COPIES, START, STOP, Tree, depth, route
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
    if not repeat(columns[0, start:stop]):
        return _walked(tree, columns, homes, start, stop, k, ordered)[:2]
    columns, homes, which = _distinct(columns, homes, start, stop)
    found, tied, _ = _walked(tree, columns, homes, 0, len(homes), k, ordered)
    return found.take(which, axis=0), tied.take(which)


def repeat(values: Array) -> bool:
    """Whether the first few do so often, as those of a discrete coordinate would."""
    some = values[:32].tolist()
    return 2 * len(set(some)) <= len(some)


def share_looked_at(tree: Tree, queries: Array, k: int) -> float:
    """How much of the first sample these queries must look at, on average."""
    columns, _, homes = route(tree, queries, 1)
    return _walked(tree, columns, homes, 0, len(queries), k, False)[2] / len(queries) / tree.size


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
        Scratch.of(room + RUN),
        BEYOND,
    )
    out, stack = np.empty((stop - start, k), np.int32), np.empty(depth(tree) + 2, np.int64)
    tied = np.empty(stop - start, bool)
    _walk(tree, columns, homes, start, packet, stack, ordered, out, tied)
    return out, tied, int(packet.effort[0])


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
        lanes, at = min(LANES, total - done), start + done
        root = tree.nodes[homes[at], START] // tree.size
        while tree.nodes[homes[at + lanes - 1], START] >= (root + 1) * tree.size:
            lanes -= 1  # a packet stays within one sample
        for a in range(len(columns)):
            for lane in range(LANES):
                packet.queries[a, lane] = columns[a, at + lane]
        low = 0
        for high in range(1, lanes + 1):
            if high == lanes or homes[at + high] != homes[at + low]:
                _look_at_home(tree, root, homes[at + low], packet, leading(high) ^ leading(low), k)
                low = high
        _descend(tree, root, packet, leading(lanes), stack, k)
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
    start, stop = _span(tree, home, k)
    wanted = k + 1 if tree.nodes[home, CHILD] == COPIES else max(k + k // 2, FIRST_LOOK)
    lacking = max(wanted - (stop - start), 0)
    end = (root + 1) * tree.size
    stop = min(stop + lacking // 2, end)
    start = max(min(start, stop - wanted), end - tree.size)
    stop = min(max(stop, start + wanted), end)
    together = k == 1 and count(lanes) > LANES // 4
    alone = _look_together(tree, start, stop, packet, lanes) if together else lanes
    while lanes:
        lane, lanes = first(lanes), lanes & (lanes - 1)
        packet.seen[lane, 0], packet.seen[lane, 1] = start, stop
        if alone >> lane & 1:
            bound = _first_bound(tree, start, stop, packet, lane, k) if 1 < k <= FEW else LOOSEST
            packet.lengths[lane], packet.bounds[lane] = 0, bound
            _look(tree, start, stop, packet, lane, k)
            if k > FEW:
                packet.lengths[lane] = _cut_back(packet, lane, packet.lengths[lane], k)
        else:
            place = np.uint64(packet.scratch.ranks[lane])
            packet.rows[lane, 0], packet.lengths[lane] = tree.rows[place], 1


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
def _look_together(tree: Tree, start: int, stop: int, packet: Packet, lanes: int) -> int:
    """Each lane's nearest of a run, four points at a time: its place goes to the scratch ranks.

    Returns the lanes in which the two nearest tie.
    """
    best = second = splat(np.inf)
    places = splat(0.0)
    for i in range(start, stop, 4):
        past = packet.beyond[2 * LANES - min(stop - i, 4) :]
        s0, s1, s2, s3 = splat(past[0]), splat(past[1]), splat(past[2]), splat(past[3])
        for a in range(len(tree.columns)):
            q, p = load(packet.queries, (a, 0)), tree.columns[a]
            d0, d1 = q - p[np.uint64(i)], q - p[np.uint64(i + 1)]
            d2, d3 = q - p[np.uint64(i + 2)], q - p[np.uint64(i + 3)]
            s0, s1 = grown(tree.norm, s0, d0), grown(tree.norm, s1, d1)
            s2, s3 = grown(tree.norm, s2, d2), grown(tree.norm, s3, d3)
        for j, squares in enumerate((s0, s1, s2, s3)):
            places = where(best <= squares, places, i + j)
            best, second = minimum(best, squares), minimum(second, maximum(best, squares))
    store(packet.scratch.ranks, 0, places)
    store(packet.bounds, 0, where(lanes, best, load(packet.bounds, 0)))
    return (second <= best) & lanes


@helper
def _descend(tree: Tree, root: int, packet: Packet, lanes: int, stack: Array, k: int) -> None:
    """Both children are tested at once, and stacked with no branch, which would be a coin toss."""
    stack[0], top = root, 1
    while top:
        top -= 1
        node = np.uint64(stack[np.uint64(top)])
        child = np.int64(tree.nodes[node, CHILD])
        if child >= 0:
            low, high = _gaps(tree, np.uint64(child), np.uint64(child + 1), packet)
            bounds = load(packet.bounds, 0)
            to_low, to_high = (low <= bounds) & lanes, (high <= bounds) & lanes
            low_first = 2 * count((low <= high) & (to_low | to_high)) >= count(to_low | to_high)
            stack[np.uint64(top)] = child + low_first
            top += (to_high if low_first else to_low) != 0
            stack[np.uint64(top)] = child + 1 - low_first
            top += (to_low if low_first else to_high) != 0
            continue
        reaching = (_gaps(tree, node, node, packet)[0] <= load(packet.bounds, 0)) & lanes
        start, stop = _span(tree, node, k)
        while reaching:
            lane, reaching = first(reaching), reaching & (reaching - 1)
            seen_start, seen_stop = packet.seen[lane, 0], packet.seen[lane, 1]
            # The run seen first holds a whole leaf, so it cannot lie strictly inside this one.
            before = start < seen_start
            low, high = (start, min(stop, seen_start)) if before else (max(start, seen_stop), stop)
            if low < high:
                _look(tree, low, high, packet, lane, k)


@helper
def _gaps(tree: Tree, one: int, other: int, packet: Packet) -> tuple[Array, Array]:
    """The distance from each lane to two nodes' boxes."""
    these = those = splat(0.0)
    for a in range(len(packet.queries)):
        q = load(packet.queries, (a, 0))
        this = q - minimum(maximum(q, tree.boxes[one, a, 0]), tree.boxes[one, a, 1])
        that = q - minimum(maximum(q, tree.boxes[other, a, 0]), tree.boxes[other, a, 1])
        these, those = grown(tree.norm, these, this), grown(tree.norm, those, that)
    return these, those


@helper
def _span(tree: Tree, leaf: int, k: int) -> tuple[np.int64, np.int64]:
    start, stop = np.int64(tree.nodes[leaf, START]), np.int64(tree.nodes[leaf, STOP])
    return start, min(stop, start + k + 1) if tree.nodes[leaf, CHILD] == COPIES else stop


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
