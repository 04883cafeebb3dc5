"""A k-d tree, built by splitting each tight box near the middle of its longest side.

Points are stored axis by axis and moved a vector at a time. Every move is stable, so a leaf of
identical points lists them by row, and only its first few can matter.
"""

from typing import NamedTuple

import numpy as np

from montecarlo.neighbours.jit import bare_kernel, helper
from montecarlo.neighbours.norms import Norm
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

START, STOP, CHILD, AXIS, DEPTH = range(5)  # a node's fields; the second child follows the first
LEAF, COPIES = -1, -2  # in place of a child


class Cloud(NamedTuple):
    """Points that are being reordered, and room to do it in."""

    columns: Array
    rows: Array
    spare_column: Array
    spare_rows: Array
    masks: Array

    @classmethod
    def of(cls, points: Array) -> Cloud:
        n, d = points.shape
        # An odd number of vectors, so that the columns do not fight over the same cache sets.
        padded = ((n + 3 * LANES) // LANES | 1) * LANES
        columns, rows = np.empty((d, padded)), np.arange(padded, dtype=np.int32)
        columns[:, :n], columns[:, n:] = points.T, 0
        masks = np.empty(padded // LANES, np.uint16)
        return cls(columns, rows, np.empty(padded), np.empty_like(rows), masks)


class Tree(NamedTuple):
    """One tree for each of several samples of equal size; node s is the root of sample s."""

    columns: Array
    rows: Array
    nodes: Array
    boxes: Array  # node, axis, (low, high)
    size: int  # of a sample
    depth: int
    norm: Norm


def build(points: Array, samples: int, norm: Norm, leaf_size: int = 0) -> Tree:
    n, d = points.shape
    cloud, leaf_size = Cloud.of(points), leaf_size or usual_leaf(d)
    room = 8 * (n // leaf_size + samples)
    while True:
        nodes, boxes = np.empty((room, 5), np.int32), np.empty((room, d, 2))
        if used := _grow(cloud, n // samples, samples, leaf_size, nodes, boxes):
            nodes, boxes = nodes[:used], boxes[:used]
            depth = int(nodes[:, DEPTH].max())
            return Tree(cloud.columns, cloud.rows, nodes, boxes, n // samples, depth, norm)
        room *= 4


def usual_leaf(d: int) -> int:
    return min(max(32 * d, 80), 160)


def route(tree: Tree, queries: Array, samples: int) -> tuple[Array, Array, Array]:
    """The queries' columns and rows in the order of the leaves they fall in, and those leaves."""
    cloud, homes = Cloud.of(queries), np.empty(len(queries), np.int32)
    _route(tree, cloud, samples, homes, np.empty((tree.depth + 2, 3), np.int64))
    return cloud.columns, cloud.rows, homes


def home_leaves(tree: Tree) -> tuple[Array, Array, Array]:
    """What `route` would give for the tree's own points."""
    leaves = np.flatnonzero(tree.nodes[:, CHILD] < 0).astype(np.int32)
    leaves = leaves[np.argsort(tree.nodes[leaves, START])]
    sizes = tree.nodes[leaves, STOP] - tree.nodes[leaves, START]
    return tree.columns, tree.rows, np.repeat(leaves, sizes)


@bare_kernel
def _grow(cloud: Cloud, size: int, samples: int, leaf_size: int, nodes: Array, boxes: Array) -> int:
    """Fill the nodes depth first; returns how many, or 0 if there was no room."""
    used = samples
    for root in range(samples):
        # Until a node's turn comes, its CHILD field links to the node that waits after it.
        _add(nodes, root, root * size, (root + 1) * size, -1, 0)
        node = root
        while node >= 0:
            start, stop, waiting = nodes[node, START], nodes[node, STOP], nodes[node, CHILD]
            axis, longest = 0, 0.0
            for a in range(len(cloud.columns)):
                low, high = _extent(cloud.columns[a], start, stop)
                boxes[node, a, 0], boxes[node, a, 1] = low, high
                if high - low > longest:
                    axis, longest = a, high - low
            if stop - start <= leaf_size or longest == 0:
                nodes[node, CHILD], node = LEAF if longest else COPIES, waiting
                continue
            if used + 2 > len(nodes):
                return 0
            nodes[node, CHILD], nodes[node, AXIS] = used, axis
            cut = _cut(cloud.columns[axis], start, boxes[node, axis, 0], boxes[node, axis, 1])
            middle = _partition(cloud, start, stop, axis, cut)
            _add(nodes, used, start, middle, used + 1, nodes[node, DEPTH] + 1)
            _add(nodes, used + 1, middle, stop, waiting, nodes[node, DEPTH] + 1)
            node, used = used, used + 2
    return used


@bare_kernel
def _route(tree: Tree, cloud: Cloud, samples: int, homes: Array, stack: Array) -> None:
    each = len(homes) // samples
    for root in range(samples):
        node, start, stop, top = root, root * each, (root + 1) * each, 0
        while True:
            child, axis = tree.nodes[node, CHILD], tree.nodes[node, AXIS]
            if child >= 0 and start < stop:
                cut = tree.boxes[child, axis, 1] / 2 + tree.boxes[child + 1, axis, 0] / 2
                middle = _partition(cloud, start, stop, axis, cut)
                stack[top, 0], stack[top, 1], stack[top, 2] = child + 1, middle, stop
                node, stop, top = child, middle, top + 1
                continue
            for i in range(start, stop):
                homes[i] = node
            if top == 0:
                break
            top -= 1
            node, start, stop = stack[top, 0], stack[top, 1], stack[top, 2]


@helper
def _add(nodes: Array, node: int, start: int, stop: int, waiting: int, level: int) -> None:
    nodes[node, START], nodes[node, STOP] = start, stop
    nodes[node, CHILD], nodes[node, DEPTH] = waiting, level


@helper
def _cut(column: Array, start: int, low: float, high: float) -> float:
    """The middle of the box, but among some of the points, or a tail would shed one a level."""
    some_low, some_high = _extent(column, start, start + 16)
    middle = min(max(low + (high - low) / 2, some_low), some_high)
    middle = middle if middle < high else low + (high - low) / 2
    return middle if middle < high else low


@helper
def _extent(column: Array, start: int, stop: int) -> tuple[float, float]:
    lows = highs = splat(column[start])
    whole = stop - (stop - start) % LANES
    for i in range(start, whole, LANES):
        lows, highs = minimum(lows, load(column, i)), maximum(highs, load(column, i))
    rest = where(leading(stop - whole), load(column, whole), column[start])
    return least(minimum(lows, rest)), greatest(maximum(highs, rest))


@bare_kernel
def _partition(cloud: Cloud, start: int, stop: int, axis: int, cut: float) -> int:
    """Move the points at or below the cut to the front; returns where the others begin."""
    for j, i in enumerate(range(start, stop, LANES)):
        cloud.masks[j] = (load(cloud.columns, (axis, i)) <= cut) & leading(stop - i)
    for a in range(len(cloud.columns)):
        _split(cloud.columns[a], cloud.spare_column, cloud.masks, start, stop)
    return _split(cloud.rows, cloud.spare_rows, cloud.masks, start, stop)


@helper
def _split(values: Array, spare: Array, masks: Array, start: int, stop: int) -> np.int64:
    front, back, beyond = np.int64(start), 0, load(values, stop)
    for j, i in enumerate(range(start, stop, LANES)):
        some, low = load(values, i), np.int64(masks[j])
        high = leading(stop - i) & ~low
        store_some(values, front, some, low)
        store_some(spare, back, some, high)
        front, back = front + count(low), back + count(high)
    for i in range(0, back, LANES):
        store(values, front + i, load(spare, i))
    store(values, stop, beyond)  # which whole vectors have written over
    return front
