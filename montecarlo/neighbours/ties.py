"""Where more points lie at a query's k-th distance than fit, it draws among them, or counts all.

Each query has a key of its own to draw by. A leaf of copies is counted without being read, so a
heap of equal points costs no more than one.
"""

from typing import NamedTuple

import numpy as np

from montecarlo.neighbours.jit import helper, kernel
from montecarlo.neighbours.norms import Norm, grown
from montecarlo.neighbours.tree import CHILD, COPIES, START, STOP, Tree
from theory import Array


class Shell(NamedTuple):
    """The points at one distance, as runs of the tree's order."""

    starts: Array
    before: Array  # how many points the earlier runs hold
    stack: Array
    squares: Array

    @classmethod
    def of(cls, tree: Tree) -> Shell:
        starts, before = np.empty((2, tree.size + 1), np.int64)
        return cls(starts, before, np.empty(tree.depth + 2, np.int64), np.empty(tree.size))


def redraw(tree: Tree, points: Array, queries: Array, keys: Array, found: Array) -> None:
    """In each query's neighbours, draw the farthest afresh from all that are as far."""
    _redraw(tree, points, queries, keys, Shell.of(tree), np.zeros(tree.size, np.int32), found)


@kernel
def _redraw(
    tree: Tree, points: Array, queries: Array, keys: Array, shell: Shell, moved: Array, found: Array
) -> None:
    k, gathered, runs = found.shape[1], (-1, 0.0), 0
    squares, swaps = np.empty(k), np.empty(k, np.int64)
    for i in range(len(queries)):
        squares[:], same = 0, True
        for a in range(queries.shape[1]):
            same &= queries[i, a] == queries[i - 1, a]
            for j in range(k):
                squares[j] = grown(tree.norm, squares[j], points[found[i, j], a] - queries[i, a])
        radius, root, inside = squares.max(), found[i, 0] // tree.size, 0
        for j in range(k):
            found[i, inside] = found[i, j]
            inside += squares[j] < radius
        if not (same and gathered == (root, radius)):
            gathered, runs = (root, radius), _gather(tree, root, queries[i], radius, shell)
        # Fisher and Yates's shuffle of the shell's places, in which p holds p + moved[p].
        for j in range(k - inside):
            other = swaps[j] = j + int(uniform(keys[i], 1 + j) * (shell.before[runs] - j))
            drawn, moved[other] = other + moved[other], j + moved[j] - other
            run = np.searchsorted(shell.before[:runs], drawn, "right") - 1
            found[i, inside + j] = tree.rows[shell.starts[run] + drawn - shell.before[run]]
        for j in range(k - inside):
            moved[swaps[j]] = 0


@kernel
def count_at(
    tree: Tree, queries: Array, roots: Array, radii: Array, running: Array, shell: Shell
) -> Array:
    """By class, the points at just this radius from each query. `running` has the counts up to each
    place in the tree's order."""
    counts = np.zeros((len(queries), running.shape[1]))
    for i in range(len(queries)):
        for run in range(_gather(tree, roots[i], queries[i], radii[i], shell)):
            start, length = shell.starts[run], shell.before[run + 1] - shell.before[run]
            for label in range(running.shape[1]):
                counts[i, label] += running[start + length, label] - running[start, label]
    return counts


@kernel
def measure(norm: Norm, points: Array, queries: Array, rows: Array) -> Array:
    """From each query to each of its rows, to the norm's power."""
    apart = np.zeros(rows.shape)
    for i in range(len(rows)):
        for a in range(points.shape[1]):
            q = queries[i, a]
            for j in range(rows.shape[1]):
                apart[i, j] = grown(norm, apart[i, j], points[np.uint32(rows[i, j]), a] - q)
    return apart


@kernel
def shuffle_equals(distances: Array, keys: Array, found: Array) -> None:
    """Put each query's equally near neighbours in an order of its own."""
    for i in range(len(found)):
        start = 0
        for j in range(1, found.shape[1]):
            if distances[i, j] != distances[i, j - 1]:
                start = j
            else:
                other = start + int(uniform(keys[i], 2**40 + j) * (j + 1 - start))
                found[i, j], found[i, other] = found[i, other], found[i, j]


@helper
def _gather(tree: Tree, root: int, query: Array, radius: float, shell: Shell) -> int:
    """Fill the shell of this radius; returns how many runs it has."""
    shell.stack[0], shell.before[0], top, runs = root, 0, 1, 0
    while top:
        top -= 1
        node, gap = shell.stack[top], 0.0
        for a, q in enumerate(query):
            nearest = min(max(q, tree.boxes[node, a, 0]), tree.boxes[node, a, 1])
            gap = grown(tree.norm, gap, nearest - q)
        if gap > radius:
            continue
        child = tree.nodes[node, CHILD]
        if child >= 0:
            shell.stack[top], shell.stack[top + 1], top = child, child + 1, top + 2
            continue
        start, stop = tree.nodes[node, START], tree.nodes[node, STOP]
        length = stop - start if child == COPIES else 1
        squares = shell.squares[: (stop - start) // length]
        squares[:] = 0
        for a, q in enumerate(query):
            column = tree.columns[a, start:stop]
            for i in range(len(squares)):
                squares[i] = grown(tree.norm, squares[i], column[i] - q)
        for i in range(len(squares)):
            shell.starts[runs], shell.before[runs + 1] = start + i, shell.before[runs] + length
            runs += squares[i] == radius
    return runs


@kernel
def keys_of(queries: Array, seed: int) -> Array:
    """A key from each query's coordinates and the number of its copies that came before it.

    So copies draw apart, and no other query, nor the order of the queries, changes a draw.
    """
    keys, size = np.empty(len(queries), np.uint64), 2
    while size < 2 * len(queries):
        size *= 2
    firsts, copies = np.zeros(size, np.uint32), np.zeros(len(queries), np.uint32)
    for i, query in enumerate(queries):
        key = mixed(np.uint64(seed))
        for x in query:
            key = mixed(key ^ np.float64(x + 0.0).view(np.uint64))
        keys[i] = key
    for i, key in enumerate(keys):
        slot = np.int64(key >> np.uint64(1)) & (size - 1)
        while firsts[slot] and keys[firsts[slot] - 1] != key:
            slot = (slot + 1) & (size - 1)
        if firsts[slot]:
            copies[firsts[slot] - 1] += 1
            keys[i] = mixed(key + np.uint64(copies[firsts[slot] - 1]))
        else:
            firsts[slot] = i + 1
    return keys


@kernel
def uniforms(keys: Array) -> Array:
    return np.array([uniform(key, 0) for key in keys])


@helper
def uniform(key: np.uint64, draw: int) -> float:
    """A key's numbered draw from [0, 1)."""
    return (mixed(key ^ mixed(np.uint64(draw))) >> np.uint64(11)) * 2.0**-53


@helper
def mixed(z: np.uint64) -> np.uint64:
    """One step of SplitMix64, by Steele, Lea and Flood."""
    z += np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> np.uint64(31)
