"""Points in single precision, of which a vector holds twice as many."""

from typing import NamedTuple

import numpy as np

from montecarlo.neighbours.jit import helper, kernel
from montecarlo.neighbours.simd import fma, single, splat
from theory import Array

LINE = 16  # numbers in a cache line


class Frame(NamedTuple):
    """An origin and a unit in which most points are near 1, so that rounding loses least."""

    centre: Array
    scale: float


def frame_of(points: Array) -> Frame:
    return _frame(np.array(points[:: 1 + len(points) // 32].T, order="C"))


@kernel
def _frame(columns: Array) -> Frame:
    centre, spreads = np.empty(len(columns)), np.zeros(columns.shape[1])
    for a, column in enumerate(columns):
        centre[a] = _median(column)
        for i in range(len(column)):
            spreads[i] = max(spreads[i], abs(column[i] - centre[a]))
    return Frame(centre, 1 / (_median(spreads) or 1.0))


@helper
def _median(values: Array) -> float:
    """By counting, which for so few is quicker than a sort."""
    middle = -np.inf
    for value in values:
        below = 0
        for i in range(len(values)):
            below += values[i] < value
        middle = max(middle, value) if 2 * below <= len(values) else middle
    return middle


@helper
def rounded(frame: Frame, axis: int, x: Array) -> Array:
    """A vector of coordinates along one axis."""
    return single(fma(x - frame.centre[axis], frame.scale, splat(0.0)))


@kernel
def aligned(buffer: Array) -> Array:
    """All but a LINE of it, from a cache line's boundary, so that no vector is loaded from two."""
    return buffer[-np.int64(buffer.ctypes.data) % 64 // 4 :][: len(buffer) - LINE]
