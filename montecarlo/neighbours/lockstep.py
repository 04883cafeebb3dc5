"""Search of a k-d tree for a small k, where queries lie so close that they share their leaves.

All lanes of a packet meet every point, in single precision. A distance carries a tag for its point
in its last bits, so the least k + 1 are kept in order by minima and maxima, with no branch. The
rounding is bounded, and a query whose neighbours it leaves in doubt is left to the exact walk.
"""

from typing import NamedTuple

import numpy as np

from montecarlo.neighbours import walk
from montecarlo.neighbours.descent import next_leaf, packet_at, set_out, span
from montecarlo.neighbours.jit import bare_kernel, helper, kernel
from montecarlo.neighbours.norms import grown
from montecarlo.neighbours.rounding import LINE, Frame, aligned, rounded
from montecarlo.neighbours.simd import (
    LANES,
    count,
    fma,
    leading,
    load,
    maximum,
    minimum,
    reread,
    rolled,
    splat,
    store,
)
from montecarlo.neighbours.tree import STOP, Tree
from theory import Array

LEAF = 40  # points; every lane pays for each of them, so leaves are small
TAGS = 2**11  # points that a packet may meet; more bits for them would leave more in doubt
HOME = 4 * LEAF  # the longest run of points that is taken as the lanes' common home
BEYOND = np.repeat([0, np.inf], 4).astype(np.float32)  # read at an offset, it masks a run's end
INFINITE = 0x7F800000  # the bits of infinity


class Rough(NamedTuple):
    """A tree, and the same in single precision."""

    exact: Tree
    tree: Tree
    frame: Frame

    @classmethod
    def of(cls, tree: Tree, frame: Frame) -> Rough:
        columns, boxes = (np.empty(each.shape, np.float32) for each in (tree.columns, tree.boxes))
        _round(tree, frame, columns, boxes)
        return cls(tree, tree._replace(columns=columns, boxes=boxes), frame)


class Packet(NamedTuple):
    queries: Array  # axis, lane
    margins: Array  # for the rounding of coordinates, which grows with a query's size
    bounds: Array
    nearest: Array  # rank, lane: the bits of a distance, and then a tag
    places: Array  # in the tree, of each four tags' points
    stack: Array
    beyond: Array


def search(
    rough: Rough, columns: Array, homes: Array, start: int, stop: int, k: int, ordered: bool
) -> tuple[Array, Array]:
    """The k nearest rows to the routed queries from `start` to `stop`, and their ties."""
    found, tied = _searched(rough.tree, rough.frame, columns, homes, start, stop, k, ordered)
    if len(left := tied.nonzero()[0]):
        asked = np.zeros((len(columns), len(left) + LANES))
        asked[:, : len(left)] = columns.take(start + left, axis=1)
        own = homes.take(start + left)
        found[left], tied[left] = walk.walk(rough.exact, asked, own, 0, len(left), k, ordered)
    return found, tied


@kernel
def _searched(
    tree: Tree,
    frame: Frame,
    columns: Array,
    homes: Array,
    start: int,
    stop: int,
    k: int,
    ordered: bool,
) -> tuple[Array, Array]:
    """The rows, and which queries are in doubt."""
    vectors = aligned(np.empty((k + 3 + len(columns)) * LANES + LINE, np.float32))
    vectors = vectors.reshape((-1, LANES))
    packet = Packet(
        vectors[k + 3 :],
        vectors[0],
        vectors[1],
        vectors[2 : k + 3].view(np.int32),
        np.zeros(TAGS // 4, np.int32),
        np.empty(tree.depth + 2, np.int64),
        BEYOND.copy(),
    )
    out, doubtful = np.empty((stop - start, k), np.int32), np.ones(stop - start, np.bool_)
    _search(tree, frame, columns, homes, start, packet, ordered, out, doubtful)
    return out, doubtful


@bare_kernel
def _round(tree: Tree, frame: Frame, columns: Array, boxes: Array) -> None:
    for a in range(len(columns)):
        for i in range(0, columns.shape[1], LANES):
            store(columns, (a, i), rounded(frame, a, load(tree.columns, (a, i))))
        for node in range(len(boxes)):
            for side in range(2):
                boxes[node, a, side] = (tree.boxes[node, a, side] - frame.centre[a]) * frame.scale


@bare_kernel
def _search(
    tree: Tree,
    frame: Frame,
    columns: Array,
    homes: Array,
    start: int,
    packet: Packet,
    ordered: bool,
    out: Array,
    doubtful: Array,
) -> None:
    (total, k), done, pause = out.shape, 0, 0
    while done < total:
        root, members = packet_at(tree, homes, start + done, start + total)
        _enter(tree, frame, columns, start + done, packet)
        finished = _meet_all(tree, root, homes[start + done :][:members], packet)
        sure = _apart(packet, 0 if ordered else k - 1) & leading(members) if finished else 0
        for lane in range(members):
            doubtful[np.uint64(done + lane)] = not sure >> lane & 1
            for j in range(k):
                tag = np.uint64(packet.nearest[j, lane] & (TAGS - 1))
                place = packet.places[tag >> np.uint64(2)] + np.int64(tag & np.uint64(3))
                out[np.uint64(done + lane), j] = tree.rows[np.uint64(place)]
        # Among ties, or far from the centre, the work is wasted, so it is tried ever less often.
        pause = 2 * pause + 1 if 2 * count(sure) < members else 0
        done += members + pause // 4 * LANES


@helper
def _enter(tree: Tree, frame: Frame, columns: Array, at: int, packet: Packet) -> None:
    """Rounding the coordinates moves a distance r by at most 2⁻²⁴(2|q| + r), and so may move two
    of them together by δ = 2⁻²²|q| and a little more. And (r + δ)² ≤ (1 + t)r² + (1 + 1/t)δ²."""
    sizes = splat(np.float32(0))
    for a in range(len(columns)):
        q = rounded(frame, a, load(columns, (a, at)))
        store(packet.queries, (a, 0), q)
        sizes = grown(tree.norm, sizes, q)
    share = 2.0**-29 if tree.norm.power == 2 else 2.0**-21  # twice what is needed, at t = 2⁻¹⁴
    store(packet.margins, 0, fma(sizes, share, splat(np.float32(1e-30))))  # above any underflow
    for j in range(len(packet.nearest)):
        store(packet.nearest, (j, 0), splat(np.int32(INFINITE)))


@helper
def _reach(packet: Packet, rank: int) -> Array:
    """Beyond this, a point is surely farther than each lane's neighbour of this rank."""
    most = minimum(load(packet.nearest, (rank, 0)) | TAGS - 1, INFINITE)
    return fma(reread(most), 1 + 2.0**-13, load(packet.margins, 0))  # 2t covers the arithmetic too


@helper
def _apart(packet: Packet, rank: int) -> int:
    """The lanes whose neighbours are surely in order from this rank on."""
    sure = -1
    for j in range(rank + 1, len(packet.nearest)):
        sure &= _reach(packet, j - 1) < reread(load(packet.nearest, (j, 0)) & -TAGS)
    return sure


@helper
def _meet_all(tree: Tree, root: int, homes: Array, packet: Packet) -> bool:
    """Returns whether the tags sufficed."""
    k, lanes = len(packet.nearest) - 1, leading(len(homes))
    low, high = span(tree, homes[0], k)
    high = tree.nodes[homes[-1], STOP] if tree.nodes[homes[-1], STOP] - low <= HOME else high
    if high - low > TAGS:
        return False
    used = _meet(tree, low, high, packet, 0)
    top = set_out(tree, root, homes[0], packet.queries, packet.bounds, lanes, packet.stack)
    while True:
        leaf, reaching, top = next_leaf(
            tree, packet.queries, packet.bounds, lanes, packet.stack, top
        )
        if not reaching:
            return True
        start, stop = span(tree, leaf, k)
        if used + stop - start > TAGS:
            return False
        if not low <= start < high:
            used = _meet(tree, start, stop, packet, used)


@helper
def _meet(tree: Tree, start: int, stop: int, packet: Packet, used: int) -> int:
    """Offer a run of points to all lanes, four at a time; returns how many tags are then used."""
    tags = splat(np.int32(used))
    for i in range(start, stop, 4):
        past = packet.beyond[4 - min(stop - i, 4) :]
        s0, s1, s2, s3 = splat(past[0]), splat(past[1]), splat(past[2]), splat(past[3])
        for a in range(len(tree.columns)):
            rolled()
            q, p = load(packet.queries, (a, 0)), tree.columns[a]
            d0, d1 = q - p[np.uint64(i)], q - p[np.uint64(i + 1)]
            d2, d3 = q - p[np.uint64(i + 2)], q - p[np.uint64(i + 3)]
            s0, s1 = grown(tree.norm, s0, d0), grown(tree.norm, s1, d1)
            s2, s3 = grown(tree.norm, s2, d2), grown(tree.norm, s3, d3)
        t0, t1 = reread(s0) & -TAGS | tags, reread(s1) & -TAGS | tags + 1
        t2, t3 = reread(s2) & -TAGS | tags + 2, reread(s3) & -TAGS | tags + 3
        for j in range(len(packet.nearest)):
            rolled()
            kept = load(packet.nearest, (j, 0))
            kept, t0 = minimum(kept, t0), maximum(kept, t0)
            kept, t1 = minimum(kept, t1), maximum(kept, t1)
            kept, t2 = minimum(kept, t2), maximum(kept, t2)
            kept, t3 = minimum(kept, t3), maximum(kept, t3)
            store(packet.nearest, (j, 0), kept)
        packet.places[np.uint64(used >> 2)], used, tags = i, used + 4, tags + 4
    store(packet.bounds, 0, _reach(packet, len(packet.nearest) - 2))
    return used
