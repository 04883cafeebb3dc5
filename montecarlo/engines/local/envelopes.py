"""Tilted envelopes: bounds on a component's density in a ball that can be sampled directly.

Inside a ball of radius r about the query, f(v) ≤ f(v) exp(λ(r² − |v|²)) for any tilt λ ≥ 0. The
right side factors over the axes of the component's own frame, and its mass is Chernoff's bound on
the ball's. At the best tilt it wastes about √(πd) candidates a point, wherever the query is and
however large the ball. A poor tilt wastes more, but changes no distribution.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from montecarlo.engines.local.polygons import gap, polygon_over, tilted_moments
from montecarlo.neighbours.jit import helper
from theory import Array
from theory.distributions import Component, Gaussian, Mixture, Normal, Product, Trapezoid
from theory.distributions.radial import Ball, MultivariateT, Radial


class Parts(NamedTuple):
    """A mixture as plain arrays, by component and then by axis of its own frame."""

    weights: Array
    centres: Array
    turned: Array  # whether the frame differs from the problem's
    frames: Array
    variances: Array  # 0 on an axis that is not normal, which has a polygon
    starts: Array  # of its rows in `pieces`
    stops: Array
    pieces: Array
    balls: Array  # the centre and then the radius of one that holds the component; or ∞


@lru_cache(maxsize=64)
def covered(mixture: Mixture) -> Mixture:
    """With each radial component under parts whose coordinates can be drawn one by one."""
    if not any(isinstance(part, Radial) for part in mixture.components):
        return mixture
    own = zip(mixture.components, mixture.weights, mixture.labels, strict=True)
    found = [(part, w * factor, label) for c, w, label in own for factor, part in _cover(c)]
    parts, weights, labels = zip(*found, strict=True)
    return Mixture(parts, np.array(weights), np.array(labels), mixture.classes)


def _cover(part: Component) -> list[tuple[float, Component]]:
    """A ball's box. Student's t is a mixture of Gaussians over their precision, and the trapezoid
    rule in its logarithm, with these steps and ends, is within 3% of it."""
    if isinstance(part, Ball):
        box = Product(tuple(Trapezoid(stats.uniform, (), a.loc, a.scale) for a in part.axes))
        return [(math.exp(min(part.log_height + part.dim * math.log(2 * part.radius), 600)), box)]
    if not isinstance(part, MultivariateT):
        return [(1, part)]
    half, a = part.df / 2, (part.df + part.dim) / 2
    step, farthest = min(1.2, 1.7 / math.sqrt(a)), min(part.squared.cuts[-1], 1e100)
    lowest = math.log(a / (half + farthest / 2)) - 7 / a - 4 / math.sqrt(a)
    logs = np.arange(lowest, math.log((a + 9 + 4 * math.sqrt(a)) / half) + step, step)
    weights = 1.05 * step * stats.loggamma.pdf(logs + math.log(half), half)
    frame = part.frame
    return [
        (w, Gaussian(frame.mean, frame.cov / math.exp(u)))
        for w, u in zip(weights, logs, strict=True)
        if w
    ]


@lru_cache(maxsize=64)
def parts_of(mixture: Mixture) -> Parts:
    holders = [
        np.r_[c.frame.mean, c.radius] if isinstance(c, Ball) else np.r_[np.zeros(c.dim), np.inf]
        for c in mixture.components
        for _ in _cover(c)
    ]
    mixture = covered(mixture)
    shape = len(mixture.components), mixture.dim
    turned = np.array([not component.independent for component in mixture.components])
    centres, variances, spans = np.zeros(shape), np.zeros(shape), np.zeros((2, *shape), np.int64)
    frames = np.zeros((*shape, mixture.dim if turned.any() else 0))
    pieces, placed, rows = [np.empty((0, 4))], {}, 0
    for j, component in enumerate(mixture.components):
        for a, axis in enumerate(component.axes):
            if isinstance(axis, Normal):
                centres[j, a], variances[j, a] = axis.loc, axis.scale**2
                continue
            if axis not in placed:
                pieces.append(polygon_over(axis).pieces)
                placed[axis] = rows, (rows := rows + len(pieces[-1]))
            spans[:, j, a] = placed[axis]
        if turned[j]:
            frames[j], roots, _ = np.linalg.svd(np.linalg.cholesky(component.cov))
            variances[j] = roots**2
    table = np.ascontiguousarray(np.concatenate(pieces))
    (starts, stops), balls = spans, np.array(holders)
    return Parts(mixture.weights, centres, turned, frames, variances, starts, stops, table, balls)


@lru_cache(maxsize=64)
def bound_on(mixture: Mixture) -> Mixture:
    """What the kernels draw from: the mixture, with a polygon over each axis that needs one."""

    def bounded(own: Any) -> Any:
        return own if isinstance(own, Normal | Trapezoid) else polygon_over(own)

    mixture = covered(mixture)
    if all(bounded(own) is own for axes in mixture.columns for own in axes):
        return mixture
    return mixture.with_components(
        [Product(tuple(map(bounded, c.axes))) if c.independent else c for c in mixture.components]
    )


@helper
def best_tilt(
    parts: Parts, j: int, shift: Array, r2: float, tilt: float, negligible: float
) -> tuple[float, float, float]:
    """From a first guess: a good tilt, its envelope's log mass, and about how much of it is waste.

    `shift` leads from the query to the component's centre.
    """
    nearest, most, off_centre = 0.0, np.inf, 0.0
    for a in range(len(shift)):
        off_centre += (shift[a] + parts.balls[j, a]) ** 2
        if parts.variances[j, a] == 0:
            squared = gap(parts.pieces[parts.starts[j, a] : parts.stops[j, a]], shift[a]) ** 2
            nearest, most = nearest + squared, min(most, 600 / squared)  # or exp(−λ gap²) is 0
    if nearest >= r2 or math.sqrt(off_centre) - parts.balls[j, -1] >= math.sqrt(r2):
        return tilt, -np.inf, 1.0
    tilt = min(tilt, most)
    for step in range(40):
        log_mass, mean, variance = _tilted(parts, j, shift, tilt, math.sqrt(r2))
        target, least = tilt * r2, tilt * nearest
        log_mass += target
        if log_mass < negligible or (mean - target) ** 2 < 0.2 * variance or step == 39:
            break
        if (tilt == most and mean > target) or (target < 0.01 and mean < target):
            break
        # Newton's step on 1/E|v|² = 1/r², which is linear in the tilt for a centred sphere.
        stride = (mean - target) / variance * (mean - least) / (target - least)
        tilt = min(tilt * min(max(1 + stride, 0.25), 8), most)
    return tilt, log_mass, max(1.0, math.sqrt(2 * math.pi * variance))


@helper
def _tilted(
    parts: Parts, j: int, shift: Array, tilt: float, radius: float
) -> tuple[float, float, float]:
    """log ∫ f(v) exp(−λ|v|²) dv, and the mean and variance of λ|v|² under that weight."""
    log_mass, squared_mass, mean, variance = 0.0, 1.0, 0.0, 0.0
    for a in range(len(shift)):
        if parts.variances[j, a]:
            factor = shrink = 1 / (1 + 2 * tilt * parts.variances[j, a])
            spread, cost = tilt * shrink * parts.variances[j, a], tilt * shrink * shift[a] ** 2
            log_mass, centre = log_mass - cost, cost * shrink
            mean, variance = mean + spread + centre, variance + spread * (2 * spread + 4 * centre)
        else:
            pieces = parts.pieces[parts.starts[j, a] : parts.stops[j, a]]
            mass, second = tilted_moments(pieces, shift[a], tilt, radius)
            if mass == 0:
                return -np.inf, 1.0, 1.0
            factor, least = mass**2, tilt * gap(pieces, shift[a]) ** 2
            if factor < 1e-100:
                log_mass, factor = log_mass + math.log(mass), 1.0
            excess = max(second / mass - least, 1e-12 * least)
            mean, variance = mean + least + excess, variance + (1.0 if least else 2.0) * excess**2
        # Factors are multiplied up, since a logarithm for each would be most of the work.
        if squared_mass * factor < 1e-100:
            log_mass, squared_mass = log_mass + (math.log(squared_mass) + math.log(factor)) / 2, 1.0
        else:
            squared_mass *= factor
    return log_mass + math.log(squared_mass) / 2, mean, variance
