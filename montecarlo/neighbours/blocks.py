"""Points laid out for the scan: in single precision, a block at a time and axis by axis."""

import math
from typing import Any, NamedTuple

import numpy as np

from montecarlo.neighbours.jit import bare_kernel, helper
from montecarlo.neighbours.norms import Norm
from montecarlo.neighbours.rounding import LINE, Frame, aligned, rounded
from montecarlo.neighbours.simd import (
    LANES,
    TILE,
    fma,
    load_rows,
    maximum,
    minimum,
    prefetch,
    splat,
    store,
)
from theory import Array

BLOCK = TILE * LANES  # points
FARTHEST = 1e12  # in units of the data's spread; beyond it single precision could overflow


class Blocks(NamedTuple):
    """With nothing `packed`, each block is packed as it is scanned, which suits few queries."""

    points: Array
    size: int  # of a sample
    packed: Array  # block, axis, point: centred and scaled, with |p|² as a last axis
    frame: Frame
    norm: Norm

    @classmethod
    def of(
        cls, points: Array, samples: int, norm: Norm, frame: Frame, ahead: bool = True
    ) -> Blocks:
        size, d = len(points) // samples, points.shape[1]
        packed = room_for(samples * blocks_for(size) if ahead else 0, d + 1, BLOCK)
        blocks = cls(points, size, packed, frame, norm)
        _pack_all(blocks)
        return blocks


def room_for(*shape: int) -> Array:
    return aligned(np.empty(math.prod(shape) + LINE, np.float32)).reshape(shape)


def blocks_for(points: Any) -> Any:
    return -(-points // BLOCK)


@bare_kernel
def _pack_all(blocks: Blocks) -> None:
    each = -(-blocks.size // BLOCK)
    for b in range(len(blocks.packed)):
        pack(blocks, b // each, b % each, blocks.packed[b])


@helper
def pack(blocks: Blocks, sample: int, b: int, block: Array) -> None:
    first, last = sample * blocks.size + b * BLOCK, (sample + 1) * blocks.size - 1
    d, zero = len(block) - 1, splat(np.float32(0))
    for i in range(0, BLOCK, LANES):
        squares = zero
        for a in range(d):
            # On a slant, which meets every cache line whether points are stored by row or by axis.
            for ahead in range(2 * BLOCK, 2 * BLOCK + LANES, 8):
                prefetch(blocks.points, (first + i + ahead + (a & 7), a))
            x = clipped(blocks, a, load_rows(blocks.points, first + i, last, a))
            store(block, (a, i), x)
            squares = fma(x, x, squares)
        store(block, (d, i), squares if blocks.norm.power == 2 else zero)


@helper
def clipped(blocks: Blocks, axis: int, x: Array) -> Array:
    return minimum(maximum(rounded(blocks.frame, axis, x), -FARTHEST), FARTHEST)


@bare_kernel
def rounding_of(d: int) -> float:
    """A bound on the relative error of a sum over the axes."""
    return (d + 4) * 2.0**-22
