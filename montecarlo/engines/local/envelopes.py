"""Tilted envelopes: bounds on a component's density in a ball that can be sampled directly.

Inside a ball of radius r about the query, f(v) ≤ f(v) exp(λ(r² − |v|²)) for any tilt λ ≥ 0. The
right side factors over the axes of the component's own frame, and its mass is Chernoff's bound on
the ball's. At the best tilt it wastes about √(πd) candidates a point, wherever the query is and
however large the ball. A poor tilt wastes more, but changes no distribution.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from montecarlo.neighbours.jit import bare_kernel, helper
from theory.basics import Array
from theory.distributions import Mixture, Trapezoid


class Parts(NamedTuple):
    """A mixture as plain arrays, by component and then by axis of its own frame."""

    weights: Array
    centres: Array
    turned: Array  # whether the frame differs from the problem's
    frames: Array
    variances: Array  # 0 on a trapezoidal axis
    corners: Array


@lru_cache(maxsize=64)
def parts_of(mixture: Mixture) -> Parts:
    shape = len(mixture.components), mixture.dim
    turned = np.array([not component.independent for component in mixture.components])
    centres, variances, corners = np.zeros(shape), np.zeros(shape), np.zeros((*shape, 4))
    frames = np.zeros((*shape, mixture.dim if turned.any() else 0))
    for j, component in enumerate(mixture.components):
        for a, axis in enumerate(component.axes):
            centres[j, a] = axis.loc
            if isinstance(axis, Trapezoid):
                corners[j, a] = axis.corners - axis.loc
            else:
                variances[j, a] = axis.scale**2
        if turned[j]:
            frames[j], roots, _ = np.linalg.svd(np.linalg.cholesky(component.cov))
            variances[j] = roots**2
    return Parts(mixture.weights, centres, turned, frames, variances, corners)


@helper
def best_tilt(
    parts: Parts, j: int, shift: Array, r2: float, tilt: float, negligible: float
) -> tuple[float, float, float]:
    """From a first guess: a good tilt, its envelope's log mass, and about how much of it is waste.

    `shift` leads from the query to the component's centre.
    """
    nearest, most = 0.0, np.inf
    for a in range(len(shift)):
        if parts.variances[j, a] == 0:
            gap = _gap(parts.corners[j, a], shift[a])
            nearest, most = nearest + gap**2, min(most, 600 / gap**2)  # or exp(−λ gap²) underflows
    if nearest >= r2:
        return tilt, -np.inf, 1.0
    tilt = min(tilt, most)
    for step in range(40):
        log_mass, mean, variance = _tilted(parts, j, shift, tilt)
        log_mass += tilt * r2
        if log_mass < negligible or (mean - r2) ** 2 < 0.2 * variance or step == 39:
            break
        if (tilt == most and mean > r2) or (tilt * r2 < 0.01 and mean < r2):
            break
        # Newton's step on 1/E|v|² = 1/r², which is linear in the tilt for a centred sphere.
        stride = (mean - r2) / variance * (mean - nearest) / (r2 - nearest)
        tilt = min(max(tilt + stride, tilt / 4), tilt * 8, most)
    return tilt, log_mass, max(1.0, tilt * math.sqrt(2 * math.pi * variance))


@helper
def _tilted(parts: Parts, j: int, shift: Array, tilt: float) -> tuple[float, float, float]:
    """log ∫ f(v) exp(−λ|v|²) dv, and the mean and variance of |v|² under that weight."""
    log_mass, squared_mass, mean, variance = 0.0, 1.0, 0.0, 0.0
    for a in range(len(shift)):
        if parts.variances[j, a]:
            shrink = 1 / (1 + 2 * tilt * parts.variances[j, a])
            spread, centre = parts.variances[j, a] * shrink, (shift[a] * shrink) ** 2
            log_mass, squared_mass = log_mass - tilt * shift[a] ** 2 * shrink, squared_mass * shrink
            mean, variance = mean + spread + centre, variance + spread * (2 * spread + 4 * centre)
        else:
            mass, second = _trapezoid(parts.corners[j, a], shift[a], tilt, np.inf)
            if mass < 1e-100:
                log_mass += math.log(max(mass, 1e-300))
            else:
                squared_mass *= mass**2
            gap = _gap(parts.corners[j, a], shift[a])
            excess = max(second / max(mass, 1e-300) - gap**2, 1e-12 * gap**2)
            mean, variance = mean + gap**2 + excess, variance + (1.0 if gap else 2.0) * excess**2
        if squared_mass < 1e-100:
            log_mass, squared_mass = log_mass + math.log(squared_mass) / 2, 1.0
    return log_mass + math.log(squared_mass) / 2, mean, variance


@bare_kernel
def draw_trapezoid(corners: Array, shift: float, tilt: float, rng: Generator) -> float:
    """A draw from the density proportional to f(v) exp(−λv²), on one trapezoidal axis."""
    start, end, gap = corners[0] + shift, corners[3] + shift, _gap(corners, shift)
    for _ in range(24):
        if tilt * (end - start) ** 2 < 3:
            v = start + (end - start) * rng.random()
            chance = math.exp(tilt * (gap**2 - v**2))
        else:
            v, chance = rng.standard_normal() / math.sqrt(2 * tilt), 1.0
        chance *= _height(corners, v - shift)
        if chance == 1 or rng.random() < chance:
            return v
    # The query is outside, or at the foot of a slope: invert the distribution function instead.
    reach = gap + 6 / math.sqrt(tilt)
    low, high = max(start, -reach), min(end, reach)
    level = rng.random() * _trapezoid(corners, shift, tilt, np.inf)[0]
    for _ in range(36):
        middle = (low + high) / 2
        short = _trapezoid(corners, shift, tilt, middle)[0] < level
        low, high = (middle, high) if short else (low, middle)
    return (low + high) / 2


@helper
def _gap(corners: Array, shift: float) -> float:
    return max(corners[0] + shift, -corners[3] - shift, 0.0)


@helper
def _height(corners: Array, t: float) -> float:
    """The density, as a share of its greatest value."""
    if not corners[0] <= t <= corners[3]:
        return 0.0
    if t < corners[1]:
        return (t - corners[0]) / (corners[1] - corners[0])
    return (corners[3] - t) / (corners[3] - corners[2]) if t > corners[2] else 1.0


@bare_kernel
def _trapezoid(corners: Array, shift: float, tilt: float, until: float) -> tuple[float, float]:
    """∫ f(v) exp(−λv²) dv up to `until`, and the same with a factor v²."""
    mass = second = 0.0
    for piece in range(3):
        a, b = corners[piece] + shift, corners[piece + 1] + shift
        if a < min(b, until):
            slope = (1 - piece) / (b - a)
            level = 1.0 if piece == 1 else -slope * (a if piece == 0 else b)
            m0, m2 = _line_by_gaussian(level, slope, a, min(b, until), tilt)
            mass, second = mass + m0, second + m2
    top = 2 / (corners[3] + corners[2] - corners[1] - corners[0])
    return top * mass, top * second


@helper
def _line_by_gaussian(
    level: float, slope: float, a: float, b: float, tilt: float
) -> tuple[float, float]:
    """∫ (level + slope·v) exp(−λv²) dv from a to b, and the same with a factor v²."""
    root, half = math.sqrt(tilt), 1 / (2 * tilt)
    if (b - a) * (root + tilt * max(-a, b)) < 1e-3:  # differences would cancel; use Gauss's rule
        u, v = (a + b) / 2 - (b - a) / math.sqrt(12), (a + b) / 2 + (b - a) / math.sqrt(12)
        at_u = (level + slope * u) * math.exp(-tilt * u * u) * (b - a) / 2
        at_v = (level + slope * v) * math.exp(-tilt * v * v) * (b - a) / 2
        return at_u + at_v, at_u * u * u + at_v * v * v
    whole = math.sqrt(math.pi) / root
    if min(-a, b) * root > 6:  # both ends are out of reach
        return level * whole, level * whole * half
    near, far = (a, b) if a + b > 0 else (-b, -a)
    i0 = whole / 2 * (math.erfc(near * root) - math.erfc(far * root))
    at_a, at_b = math.exp(-tilt * a * a), math.exp(-tilt * b * b)
    i1, i2 = half * (at_a - at_b), half * (i0 + a * at_a - b * at_b)
    i3 = half * (2 * i1 + a * a * at_a - b * b * at_b)
    return max(level * i0 + slope * i1, 0.0), level * i2 + slope * i3
