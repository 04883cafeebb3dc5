"""Piecewise linear bounds on the density of one coordinate, under which thinning can draw."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from montecarlo.neighbours.jit import bare_kernel, helper
from theory import Array
from theory.distributions import Axis, Trapezoid

START, STOP, LEFT, RIGHT = range(4)  # of a piece: its ends, and its heights there
PROBES = np.array([1e-9, 0.25, 0.5, 0.75, 1 - 1e-9])[:, None]
# A piece is halved until it wastes this share: little in the bulk, where a query's d coordinates
# multiply their wastes, and more in a piece too light for two of them to meet.
BULK_WASTE, LIGHT_WASTE, LIGHT = 0.02, 0.3, 1e-4
MOST_HALVINGS = 60
FAR = 40.0  # exp(−FAR²) is 0


@dataclass(frozen=True, eq=False)
class Polygon:
    pieces: Array

    def log_density(self, x: Array) -> Array:
        which = np.searchsorted(self.pieces[:-1, STOP], x)
        start, stop, left, right = self.pieces[which].T
        height = (left * (stop - x) + right * (x - start)) / (stop - start)
        with np.errstate(divide="ignore"):
            return np.log(np.where((start <= x) & (x <= stop), height, 0))


@lru_cache(maxsize=4096)
def polygon_over(axis: Axis) -> Polygon:
    """A trapezoid's own outline. Over any other density, a bound out to tails of 2e-15."""
    if isinstance(axis, Trapezoid):
        knots = np.unique(axis.corners)
        top = 2 / (np.ptp(axis.corners) + np.ptp(axis.corners[1:3]))
        heights = top * ((axis.corners[1] <= knots) & (knots <= axis.corners[2]))
        return Polygon(np.c_[knots[:-1], knots[1:], heights[:-1], heights[1:]])
    low, high = axis.ppf(np.array([0.0, 1.0]))
    knots = axis.cuts[(low <= axis.cuts) & (axis.cuts <= high)]
    for _ in range(MOST_HALVINGS):
        start, stop = knots[:-1], knots[1:]
        probes = start + PROBES * (stop - start)
        f = np.exp(axis.log_density(probes.ravel())).reshape(probes.shape)
        chord = f[0] * (1 - PROBES) + f[-1] * PROBES
        ratio = np.divide(f, chord, out=np.where(f > 0, np.inf, 1), where=chord > 0)
        mass = f.max(axis=0) * (stop - start)
        allowed = 1 + np.where(mass > LIGHT, BULK_WASTE, LIGHT_WASTE)
        loose = (ratio.max(axis=0) > allowed * ratio.min(axis=0)) & (mass > 1e-18)
        if len(finer := np.union1d(knots, probes[2, loose])) == len(knots):
            break
        knots = finer
    # Squaring the greatest ratio leaves room for a greater one between the probes.
    lift = np.minimum(ratio.max(axis=0), 2) ** 2
    ends = np.where(lift < 4, f[[0, -1]] * lift, f.max(axis=0))
    return Polygon(np.c_[start, stop, ends.T])


@helper
def gap(pieces: Array, shift: float) -> float:
    """From the query to the polygon; `shift` is minus the query."""
    return max(pieces[0, START] + shift, -pieces[-1, STOP] - shift, 0.0)


@helper
def _within(pieces: Array, shift: float, radius: float) -> tuple[int, int]:
    """The span of the pieces that come this near to the query."""
    return _first_past(pieces, STOP, shift, -radius), _first_past(pieces, START, shift, radius)


@helper
def _first_past(pieces: Array, end: int, shift: float, offset: float) -> int:
    low, high = 0, len(pieces)
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if pieces[middle, end] + shift > offset else (middle + 1, high)
    return low


@bare_kernel
def tilted_moments(pieces: Array, shift: float, tilt: float, radius: float) -> tuple[float, float]:
    """∫ g(v) exp(−λv²) dv over the pieces within the radius, and the same with a factor λv²."""
    (first, stop), mass, second = _within(pieces, shift, radius), 0.0, 0.0
    for i in range(first, stop):
        m0, m2 = _piece_moments(pieces[i], shift, tilt, np.inf)
        mass, second = mass + m0, second + m2
    return mass, second


@bare_kernel
def draw_tilted(pieces: Array, shift: float, tilt: float, radius: float, rng: Generator) -> float:
    """A draw from the density proportional to g(v) exp(−λv²) on the pieces within the radius."""
    i, stop = _within(pieces, shift, radius)
    level = rng.random() * tilted_moments(pieces, shift, tilt, radius)[0] if stop > i + 1 else 0.0
    while i < stop - 1:
        level -= _piece_moments(pieces[i], shift, tilt, np.inf)[0]
        if level < 0:
            break
        i += 1
    piece = pieces[i]
    a, b, top = piece[START] + shift, piece[STOP] + shift, max(piece[LEFT], piece[RIGHT])
    nearest = max(a, -b, 0.0)
    for _ in range(24):
        if tilt * (b - a) ** 2 < 3:
            v = a + (b - a) * rng.random()
            chance = math.exp(tilt * (nearest**2 - v**2))
        else:
            v, chance = rng.standard_normal() / math.sqrt(2 * tilt), 1.0
        chance *= _height(piece, shift, v) / top if a <= v <= b else 0.0
        if chance == 1 or rng.random() < chance:
            return v
    # The query is outside, or at the foot of a slope: invert the distribution function instead.
    reach = nearest + 6 / math.sqrt(tilt)
    low, high = max(a, -reach), min(b, reach)
    level = rng.random() * _piece_moments(piece, shift, tilt, np.inf)[0]
    for _ in range(36):
        middle = (low + high) / 2
        short = _piece_moments(piece, shift, tilt, middle)[0] < level
        low, high = (middle, high) if short else (low, middle)
    return (low + high) / 2


@helper
def _height(piece: Array, shift: float, v: float) -> float:
    a, b = piece[START] + shift, piece[STOP] + shift
    if piece[LEFT] == piece[RIGHT]:
        return piece[LEFT]
    return (piece[LEFT] * (b - v) + piece[RIGHT] * (v - a)) / (b - a)


@bare_kernel
def _piece_moments(piece: Array, shift: float, tilt: float, until: float) -> tuple[float, float]:
    """The same two integrals for one piece, up to `until`."""
    a, end, root = piece[START] + shift, piece[STOP] + shift, math.sqrt(tilt)
    b = min(end, until)
    if b <= a:
        return 0.0, 0.0
    if (b - a) * (root + tilt * max(-a, b)) < 1e-3:  # differences would cancel; use Gauss's rule
        u, v = (a + b) / 2 - (b - a) / math.sqrt(12), (a + b) / 2 + (b - a) / math.sqrt(12)
        at_u = _height(piece, shift, u) * math.exp(-tilt * u * u) * (b - a) / 2
        at_v = _height(piece, shift, v) * math.exp(-tilt * v * v) * (b - a) / 2
        return at_u + at_v, tilt * (at_u * u * u + at_v * v * v)
    # In units of 1/√λ nothing overflows, however small the ball.
    level = _height(piece, shift, 0.0) / root
    slope = (piece[RIGHT] - piece[LEFT]) / root / ((end - a) * root)
    a, b, whole = max(a * root, -FAR), min(b * root, FAR), math.sqrt(math.pi)
    if min(-a, b) > 6:  # both ends are out of reach
        return level * whole, level * whole / 2
    near, far = (a, b) if a + b > 0 else (-b, -a)
    i0 = whole / 2 * (math.erfc(near) - math.erfc(far))
    at_a, at_b = math.exp(-a * a), math.exp(-b * b)
    i1, i2 = (at_a - at_b) / 2, (i0 + a * at_a - b * at_b) / 2
    i3 = i1 + (a * a * at_a - b * b * at_b) / 2
    return max(level * i0 + slope * i1, 0.0), level * i2 + slope * i3
