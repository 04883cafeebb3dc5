"""A few balls that cover the points, each with its own blocks.

Among clusters, a query then scans its own ball first, and by the triangle inequality few others.
The centres are only a guess: poor ones cost time, and change no neighbour.
"""

from typing import NamedTuple

import numpy as np

from montecarlo.neighbours.blocks import BLOCK, Blocks, blocks_for, room_for, rounding_of
from montecarlo.neighbours.jit import bare_kernel, helper, kernel
from montecarlo.neighbours.norms import Norm, grown
from montecarlo.neighbours.rounding import Frame
from montecarlo.neighbours.simd import LANES, fma, load, minimum, rolled, splat, store, where
from theory import Array

TRIED = 16  # points for each ball, of which half place the centres and half try them
NO_CENTRES, NO_ROWS = np.empty((0, 0), np.float32), np.empty((0, BLOCK), np.int32)


class Cover(NamedTuple):
    centres: Array  # ball, axis: in the blocks' frame, and the same for every sample
    radii: Array  # sample, ball
    sizes: Array
    firsts: Array  # the first block of each
    rows: Array  # block, point

    @classmethod
    def whole(cls, blocks: Blocks) -> Cover:
        """One ball, whose points are in the order of their rows."""
        samples = np.arange(len(blocks.points) // blocks.size)[:, None]
        firsts, sizes = samples * blocks_for(blocks.size), np.full(samples.shape, blocks.size)
        return cls(NO_CENTRES, np.zeros(samples.shape), sizes, firsts, NO_ROWS)


class Plan(NamedTuple):
    centres: Array
    share: float  # of the points, that a query may be expected to scan

    @classmethod
    def of(cls, points: Array, size: int, norm: Norm, frame: Frame) -> Plan:
        count = TRIED * (balls := balls_for(size))
        some = points[np.arange(count) * len(points) // count]
        centres = _centres(Blocks.of(some[::2], 1, norm, frame), balls)
        apart = _apart(Blocks.of(some[1::2], 1, norm, frame), centres) ** (1 / norm.power)
        members = apart.argmin(axis=0) == np.arange(balls)[:, None]
        own = apart * members
        # In many dimensions a point's neighbours are about √2 times as far as its centre is.
        reached = apart - own.max(axis=1, keepdims=True) <= 1.4 * own.sum(axis=0)
        return cls(centres, float(members.mean(axis=1) @ reached.mean(axis=1)))


def balls_for(size: int) -> int:
    """More of them part more clusters, and each costs every point and query a distance."""
    return 16 if size < 4000 else 32 if size < 30_000 else 64


def _centres(blocks: Blocks, balls: int) -> Array:
    """The means about points that lie far apart."""
    points = blocks.packed[:, :-1].swapaxes(1, 2).reshape(-1, blocks.points.shape[1])[: blocks.size]
    points = np.ascontiguousarray(points)
    members = _farthest_first(_apart(blocks, points), balls) == np.arange(balls)[:, None]
    return (members / members.sum(axis=1, keepdims=True).clip(1)).astype(np.float32) @ points


@kernel
def _farthest_first(apart: Array, balls: int) -> Array:
    """Gonzalez's clusters: each new one is of the points nearest to the farthest so far."""
    homes, nearest = np.zeros(len(apart), np.int64), apart[0].copy()
    for ball in range(1, balls):
        for i, distance in enumerate(apart[nearest.argmax()]):
            homes[i] = ball if distance < nearest[i] else homes[i]
            nearest[i] = min(nearest[i], distance)
    return homes


def _apart(blocks: Blocks, centres: Array) -> Array:
    apart = np.empty((len(centres), len(blocks.packed) * BLOCK), np.float32)
    _nearest_centres(blocks, centres, apart)
    return apart[:, : blocks.size]


def covered(blocks: Blocks, centres: Array) -> tuple[Blocks, Cover]:
    """The same points, dealt to their nearest centres."""
    samples, balls = len(blocks.points) // blocks.size, len(centres)
    found = _nearest_centres(blocks, centres, np.empty((balls, LANES), np.float32))
    homes, reaches = found.reshape(2, samples, -1)[..., : blocks.size]
    sizes, radii = _extents(homes, reaches, balls)
    radii **= 1 / blocks.norm.power
    # A point's rounding grows with its size, which the radius and the centre's size bound.
    radii += rounding_of(centres.shape[1]) * (radii + abs(centres).sum(axis=1))
    counts = blocks_for(sizes)
    firsts = counts.cumsum().reshape(counts.shape) - counts
    packed = room_for(counts.sum(), *blocks.packed.shape[1:])
    cover = Cover(centres, radii, sizes, firsts, np.empty((len(packed), BLOCK), np.int32))
    _deal(blocks.packed, homes, firsts * BLOCK, packed, cover.rows)
    return blocks._replace(packed=packed), cover


@kernel
def _nearest_centres(blocks: Blocks, centres: Array, apart: Array) -> Array:
    """Each point's, and its distance from it. `apart` keeps the latest distances from all."""
    found = np.empty((2, len(blocks.packed) * BLOCK), np.float32)
    for at in range(0, found.shape[1], LANES):
        block, place = blocks.packed[at // BLOCK], at % apart.shape[1]
        homes, reaches = measure(blocks.norm, block, at % BLOCK, 1.0, centres, apart, place)
        store(found, (0, at), homes)
        store(found, (1, at), reaches)
    return found


@kernel
def _extents(homes: Array, reaches: Array, balls: int) -> tuple[Array, Array]:
    sizes, farthest = np.zeros((len(homes), balls), np.int64), np.zeros((len(homes), balls))
    for sample in range(len(homes)):
        for i, home in enumerate(homes[sample]):
            ball = sample, np.uint32(home)
            sizes[ball], farthest[ball] = sizes[ball] + 1, max(farthest[ball], reaches[sample, i])
    return sizes, farthest


@bare_kernel
def _deal(source: Array, homes: Array, places: Array, packed: Array, rows: Array) -> None:
    """Copy each point to its ball's next place."""
    (samples, size), each = homes.shape, len(source) // len(homes)
    for sample in range(samples):
        for i, home in enumerate(homes[sample]):
            b, place = divmod(places[sample, np.uint32(home)], BLOCK)
            if place == 0:  # any places that stay empty are out of reach
                packed[b, :-1], packed[b, -1] = 0, np.inf
            old, new = source[sample * each + i // BLOCK, :, i % BLOCK], packed[b, :, place]
            for a in range(len(old)):
                new[a] = old[a]
            rows[b, place] = sample * size + i
            places[sample, np.uint32(home)] += 1


@helper
def measure(
    norm: Norm, columns: Array, i: int, unit: float, centres: Array, apart: Array, at: int
) -> tuple[Array, Array]:
    """Store a vector of points' distances from each centre, to the norm's power, from column `at`
    on. Returns the nearest centres, and the distances from those."""
    homes = zero = splat(np.float32(0))
    for ball in range(0, len(centres), 4):
        s0 = s1 = s2 = s3 = zero
        for a in range(centres.shape[1]):
            rolled()
            x = fma(load(columns, (a, i)), unit, zero)
            s0 = grown(norm, s0, x - centres[ball, a])
            s1 = grown(norm, s1, x - centres[ball + 1, a])
            s2 = grown(norm, s2, x - centres[ball + 2, a])
            s3 = grown(norm, s3, x - centres[ball + 3, a])
        for j, total in enumerate((s0, s1, s2, s3)):
            store(apart, (ball + j, at), total)
    nearest = load(apart, (0, at))
    for ball in range(1, len(centres)):
        total = load(apart, (ball, at))
        homes, nearest = where(nearest <= total, homes, ball), minimum(nearest, total)
    return homes, nearest
