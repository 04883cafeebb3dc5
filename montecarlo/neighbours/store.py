"""A store of points that grows between searches, as Hart's condensing needs.

The store grows inside a k-d tree of the whole sample. Each node knows the box of its stored points
and when it last gained one, so a later pass looks only at what is new since a point's last turn.
"""

from typing import NamedTuple

import numpy as np

from montecarlo.neighbours.index import Index
from montecarlo.neighbours.jit import bare_kernel, helper
from montecarlo.neighbours.norms import grown
from montecarlo.neighbours.tree import AXIS, CHILD, COPIES, START, Tree
from theory import Array

MIXED = -2  # in place of a label, where points of several are equally near


class Store(NamedTuple):
    points: Array  # each leaf's stored points, from the leaf's own start
    labels: Array
    filled: Array  # how many, by node
    boxes: Array
    latest: Array  # the store's size when the node last gained a point
    stack: Array


def condense(x: Array, y: Array, metric: str = "euclidean") -> Array:
    """The rows that the store misclassifies in their turn, until a pass adds none."""
    if len(y) == 0:
        return np.arange(0)
    index = Index(x, metric=metric)
    tree, points = index.tree, np.require(index.points, requirements=["C", "W"])
    store = Store(
        np.empty_like(points),
        np.empty(len(y), np.int32),
        np.zeros(len(tree.nodes), np.int32),
        np.zeros_like(tree.boxes) + np.array([np.inf, -np.inf]),
        np.zeros(len(tree.nodes), np.int32),
        np.empty(tree.depth + 2, np.int64),
    )
    kept, distances = np.zeros(len(y), bool), np.full(len(y), np.inf)
    nearest, checked = np.zeros((2, len(y)), np.int32)
    _passes(tree, store, points, y, kept, distances, nearest, checked)
    return np.flatnonzero(kept)


@bare_kernel
def _passes(
    tree: Tree,
    store: Store,
    x: Array,
    y: Array,
    kept: Array,
    distances: Array,
    nearest: Array,
    checked: Array,
) -> None:
    size, before = 0, -1
    while size > before:
        before = size
        for row in range(len(y)):
            if kept[row]:
                continue
            best = _nearest(tree, store, x[row], checked[row], distances[row], nearest[row])
            distances[row], nearest[row] = best
            checked[row] = size
            if size == 0 or nearest[row] != y[row]:
                size, kept[row] = size + 1, True
                _add(tree, store, x[row], y[row], size)


@helper
def _nearest(
    tree: Tree, store: Store, point: Array, since: int, distance: float, label: int
) -> tuple[float, int]:
    """The best of (distance, label) and of the points stored after the store had this size."""
    store.stack[0], top = 0, 1
    while top:
        top -= 1
        node, gap = store.stack[top], 0.0
        if store.latest[node] <= since:
            continue
        for a in range(len(point)):
            low, high = store.boxes[node, a, 0], store.boxes[node, a, 1]
            gap = grown(tree.norm, gap, max(low - point[a], point[a] - high, 0.0))
        if gap > distance:
            continue
        if tree.nodes[node, CHILD] >= 0:
            near = _side(tree, node, point)
            store.stack[top], store.stack[top + 1] = 2 * tree.nodes[node, CHILD] + 1 - near, near
            top += 2
            continue
        for i in range(tree.nodes[node, START], tree.nodes[node, START] + store.filled[node]):
            apart = 0.0
            for a in range(len(point)):
                apart = grown(tree.norm, apart, store.points[i, a] - point[a])
            if apart < distance:
                distance, label = apart, store.labels[i]
            elif apart == distance and store.labels[i] != label:
                label = MIXED
    return distance, label


@helper
def _add(tree: Tree, store: Store, point: Array, label: int, size: int) -> None:
    node = np.int64(0)
    while True:
        store.latest[node] = size
        for a in range(len(point)):
            store.boxes[node, a, 0] = min(store.boxes[node, a, 0], point[a])
            store.boxes[node, a, 1] = max(store.boxes[node, a, 1], point[a])
        if tree.nodes[node, CHILD] < 0:
            break
        node = _side(tree, node, point)
    at = tree.nodes[node, START]
    if tree.nodes[node, CHILD] == COPIES and store.filled[node]:
        store.labels[at] = label if store.labels[at] == label else MIXED  # one stands for all
        return
    at += store.filled[node]
    for a in range(len(point)):
        store.points[at, a] = point[a]
    store.labels[at] = label
    store.filled[node] += 1


@helper
def _side(tree: Tree, node: int, point: Array) -> int:
    child, axis = tree.nodes[node, CHILD], tree.nodes[node, AXIS]
    return child + (point[axis] > tree.boxes[child, axis, 1])
