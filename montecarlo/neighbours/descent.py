"""The way of a packet of queries, one to a lane, through the leaves that their balls reach.

`queries` has a row for each axis, and `bounds` how far each lane still looks.
"""

import numpy as np

from montecarlo.neighbours.jit import helper
from montecarlo.neighbours.norms import grown
from montecarlo.neighbours.simd import LANES, count, load, maximum, minimum, rolled, splat
from montecarlo.neighbours.tree import CHILD, COPIES, START, STOP, Tree
from theory import Array


@helper
def packet_at(tree: Tree, homes: Array, at: int, stop: int) -> tuple[int, int]:
    """The root of the routed query `at`, and how many from there on fill a packet of its sample."""
    root, members = tree.nodes[homes[at], START] // tree.size, min(LANES, stop - at)
    while tree.nodes[homes[at + members - 1], START] >= (root + 1) * tree.size:
        members -= 1
    return root, members


@helper
def set_out(
    tree: Tree, root: int, home: int, queries: Array, bounds: Array, lanes: int, stack: Array
) -> int:
    """Stack what is reached beside the path to a leaf; returns the stack's height.

    The path is known, so no test waits for the one before.
    """
    node, place, top = np.uint64(root), tree.nodes[home, START], 0
    while tree.nodes[node, CHILD] >= 0:
        child = np.uint64(tree.nodes[node, CHILD])
        second = np.uint64(tree.nodes[child, STOP] <= place)
        node, other = child + second, child + np.uint64(1) - second
        stack[np.uint64(top)] = other
        top += (_gaps(tree, other, other, queries)[0] <= load(bounds, 0)) & lanes != 0
    return top


@helper
def next_leaf(
    tree: Tree, queries: Array, bounds: Array, lanes: int, stack: Array, top: int
) -> tuple[np.uint64, int, int]:
    """A leaf, the lanes that reach it, and the stack's new height. At the end no lane does.

    Both children are tested at once, and stacked with no branch, which would be a coin toss.
    """
    node, reaching, within = np.uint64(0), 0, load(bounds, 0)
    while top and not reaching:
        top -= 1
        node = np.uint64(stack[np.uint64(top)])
        child = np.int64(tree.nodes[node, CHILD])
        if child < 0:
            reaching = (_gaps(tree, node, node, queries)[0] <= within) & lanes
            continue
        low, high = _gaps(tree, np.uint64(child), np.uint64(child + 1), queries)
        to_low, to_high = (low <= within) & lanes, (high <= within) & lanes
        low_first = 2 * count((low <= high) & (to_low | to_high)) >= count(to_low | to_high)
        stack[np.uint64(top)] = child + low_first
        top += (to_high if low_first else to_low) != 0
        stack[np.uint64(top)] = child + 1 - low_first
        top += (to_low if low_first else to_high) != 0
    return node, reaching, top


@helper
def span(tree: Tree, leaf: int, k: int) -> tuple[np.int64, np.int64]:
    """The points of a leaf that can matter."""
    start, stop = np.int64(tree.nodes[leaf, START]), np.int64(tree.nodes[leaf, STOP])
    return start, min(stop, start + k + 1) if tree.nodes[leaf, CHILD] == COPIES else stop


@helper
def _gaps(tree: Tree, one: int, other: int, queries: Array) -> tuple[Array, Array]:
    """The distance from each lane to two nodes' boxes."""
    these = those = splat(queries.dtype.type(0))
    for a in range(len(queries)):
        rolled()
        q = load(queries, (a, 0))
        this = q - minimum(maximum(q, tree.boxes[one, a, 0]), tree.boxes[one, a, 1])
        that = q - minimum(maximum(q, tree.boxes[other, a, 0]), tree.boxes[other, a, 1])
        these, those = grown(tree.norm, these, this), grown(tree.norm, those, that)
    return these, those
