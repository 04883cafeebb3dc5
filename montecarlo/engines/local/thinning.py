"""Neighbours in any dimension, by thinning envelopes over ever larger shells.

The shells about a query are fixed before any draw. Their envelopes' masses are laid end to end on
[0, 1], and N sorted uniforms fall on them. Each is a candidate, drawn from its envelope and kept
with probability density/envelope if it lies in the shell. When the next envelope no longer fits,
all points not yet kept are drawn, conditioned to lie outside the last shell.

Where the kernels draw under polygons that only bound the density, what they keep is thinned again.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from montecarlo.engines.local.envelopes import Parts, best_tilt, bound_on, parts_of
from montecarlo.engines.local.polygons import draw_tilted
from montecarlo.neighbours.jit import helper, kernel
from montecarlo.neighbours.shortlist import heapsort
from theory import Array
from theory.distributions import Mixture
from theory.distributions.radial import log_ball_volume

# What each query remembers between shells.
POINTS, INNER, LAID, CANDIDATES, KEPT, WANTED, GUESS = range(7)
# A query may find no point until its ball touches a far box, and then so many at one distance that
# floats cannot order them. It makes do with a smaller sample, whose nearest lie at the same spot.
MOST_WASTE = 1e4  # candidates for each point wanted; √(πd) is usual
APART = 1 + 1e-9  # the least ratio of two radii that count as different
MOST_DRAWN = 1e9  # points that finish a sample; more means that the shells have gone wrong


class Shell(NamedTuple):
    """By component: the way to its centre in its own frame, its tilt, and its envelope's mass."""

    shifts: Array
    tilts: Array
    masses: Array
    means: Array  # of each Gaussian axis under the tilt
    spreads: Array


class Thinning:
    def __init__(
        self,
        mixture: Mixture,
        n: float | Array,
        x: Array,
        log_density: Array,
        expected: int,
        rng: Generator,
    ) -> None:
        self._mixture, self._parts, self._rng = mixture, parts_of(mixture), rng
        self._x, (queries, d) = np.ascontiguousarray(x), x.shape
        self._state = np.zeros((queries, 7))
        self._state[:, POINTS] = sizes = np.asarray(n, float)
        self._state[:, WANTED] = wanted = expected + math.sqrt(expected) * 0.7
        # The first guess at a radius takes the density to be constant.
        log_r2 = 2 / d * (np.log(wanted / sizes) - log_ball_volume(d) - log_density)
        self._state[:, GUESS] = np.exp(log_r2.clip(-600, 600))
        self._pool, self._used = np.empty((0, d)), 0
        self._next, self._end = np.zeros((2, queries), np.int64)
        self._expected = expected

    def take(self, rows: Array) -> Array:
        while len(due := rows[self._next[rows] == self._end[rows]]):
            found, ends = _explore(
                self._parts, self._x, due, self._state, self._expected, self._rng
            )
            if bound_on(self._mixture) is not self._mixture:
                found, ends = self._under_the_density(due, found, ends)
            self._next[due], self._end[due] = self._used + ends[:-1], self._used + ends[1:]
            self._keep(found)
            self._expected = 1
        self._next[rows] += 1
        return self._pool.take(self._next[rows] - 1, axis=0)

    def _keep(self, found: Array) -> None:
        start, self._used = self._used, self._used + len(found)
        if self._used > len(self._pool):
            old, self._pool = self._pool[:start], np.empty((3 * self._used, found.shape[1]))
            self._pool[:start] = old
        self._pool[start : self._used] = found

    def _under_the_density(self, rows: Array, found: Array, ends: Array) -> tuple[Array, Array]:
        points = self._x[rows].repeat(np.diff(ends), axis=0) + found
        density, _ = self._mixture.density_and_posterior(points)
        bound, _ = bound_on(self._mixture).density_and_posterior(points)
        kept = self._rng.standard_exponential(len(points)) > bound - density
        return found[kept], np.r_[0, np.cumsum(kept)][ends]


@kernel
def _explore(
    parts: Parts, x: Array, rows: Array, states: Array, least: int, rng: Generator
) -> tuple[Array, Array]:
    """Whole shells about each query until it has `least` new points: their offsets, in order."""
    (count, d), ends = parts.centres.shape, np.zeros(len(rows) + 1, np.int64)
    table = np.empty((3, count, d))
    shell = Shell(table[0], np.empty(count), np.empty(count), table[1], table[2])
    found = np.empty((int(len(rows) * (least + 2 * math.sqrt(least))), d))
    new, distances, order = np.empty((64, d)), np.empty(64), np.empty(64, np.int32)
    for i, row in enumerate(rows):
        state, m = states[row], 0
        _locate(parts, x[row], shell)
        while m < least and state[KEPT] < state[POINTS]:
            r2 = _next_shell(parts, state, shell)
            candidates = _candidates(state, shell, rng)
            if candidates < 0:
                if not state[POINTS] - state[KEPT] < MOST_DRAWN:
                    raise FloatingPointError("no shell about a query has an envelope that fits")
                r2, candidates = np.inf, int(state[POINTS] - state[KEPT])
            if m + candidates >= len(new):
                new, distances = _longer(new, m + candidates), _longer(distances, m + candidates)
                order = np.empty(len(new), np.int32)
            kept = _thin(parts, shell, state[INNER], r2, candidates, new[m:], distances[m:], rng)
            state[INNER], state[KEPT], m = r2, state[KEPT] + kept, m + kept
        ends[i + 1] = ends[i] + m
        if ends[i + 1] > len(found):
            found = _longer(found, ends[i + 1])
        _append_in_order(new, distances, order, m, found[ends[i] :])
    return found[: ends[-1]], ends


@kernel
def _longer(array: Array, needed: int) -> Array:
    longer = np.empty((2 * needed + 1, *array.shape[1:]))
    for i in range(array.size):
        longer.flat[i] = array.flat[i]
    return longer


@helper
def _locate(parts: Parts, x: Array, shell: Shell) -> None:
    for j in range(len(parts.weights)):
        for a in range(len(x)):
            shell.shifts[j, a] = 0 if parts.turned[j] else parts.centres[j, a] - x[a]
            for b in range(len(x) if parts.turned[j] else 0):
                shell.shifts[j, a] += parts.frames[j, b, a] * (parts.centres[j, b] - x[b])


@helper
def _next_shell(parts: Parts, state: Array, shell: Shell) -> float:
    """The squared radius of a ball that should hold about as many points as are now wanted."""
    d, wanted = shell.shifts.shape[1], state[WANTED] / state[POINTS]
    low, high, r2, slope = state[INNER], np.inf, state[GUESS], 1.0
    shell.tilts[:] = d / (2 * r2)
    if wanted > 0.3:  # its envelope would not fit
        shell.masses[:] = np.inf
        return np.inf
    negligible, tolerance = math.log(wanted) - 7, 0.5 / math.sqrt(state[WANTED])
    for step in range(200):
        inside = growth = 0.0
        for j in range(len(parts.weights)):
            tilt, log_mass, waste = best_tilt(
                parts, j, shell.shifts[j], r2, shell.tilts[j], negligible
            )
            shell.tilts[j], shell.masses[j] = tilt, parts.weights[j] * math.exp(log_mass)
            inside += shell.masses[j] / waste
            growth += shell.masses[j] / waste * tilt * r2
        miss, slope = math.log(max(inside, 1e-300) / wanted), max(growth / max(inside, 1e-300), 0.3)
        if abs(miss) < tolerance or step == 199 or (miss > 0 and r2 < low * APART):
            break
        low, high = (r2, high) if miss < 0 else (low, r2)
        # Newton's step in logarithms, or a bisection where that leaves the bracket. A full step
        # back lands on its end, and rounding must not decide on which side.
        proposal = r2 * math.exp(min(max(-miss / slope, -5), 5))
        within = low * APART < proposal < high / APART
        if not within or (step > 8 and low > 0 and high < np.inf):
            proposal = math.sqrt(low) * math.sqrt(high) if high > low * APART else high
        for j in range(len(parts.weights)):
            shell.tilts[j] *= r2 / proposal
        r2 = proposal
    most = MOST_WASTE * state[WANTED]
    if state[POINTS] * min(shell.masses.sum(), 1) > most:
        state[POINTS] = np.ceil(max(state[WANTED] / shell.masses.sum(), most)) + state[CANDIDATES]
    more = 1.4 + 1 / math.sqrt(state[WANTED])
    state[WANTED], state[GUESS] = state[WANTED] * more, r2 * more ** (1 / slope)
    return r2


@helper
def _candidates(state: Array, shell: Shell, rng: Generator) -> int:
    """How many of the sorted uniforms fall on this envelope; −1 if it does not fit."""
    mass = shell.masses.sum()
    if not state[LAID] + mass < 1:
        return -1
    # On the scale −log(1 − u), the next of m uniforms is an exponential over m further on.
    room, count = -math.log1p(-mass / (1 - state[LAID])), 0
    left = state[POINTS] - state[CANDIDATES]
    while count < left:
        room -= rng.standard_exponential() / (left - count)
        if room < 0:
            break
        count += 1
    state[LAID], state[CANDIDATES] = state[LAID] + mass, state[CANDIDATES] + count
    return count


@helper
def _thin(
    parts: Parts,
    shell: Shell,
    inner: float,
    r2: float,
    candidates: int,
    new: Array,
    distances: Array,
    rng: Generator,
) -> int:
    """Draw the candidates and keep those that survive; with r2 infinite, draw until all do."""
    (count, d), unbounded, total = shell.shifts.shape, r2 == np.inf, 0.0
    for j in range(count):
        if unbounded:
            shell.tilts[j], shell.masses[j] = 0, parts.weights[j]
        total, shell.spreads[j, 0] = total + shell.masses[j], -1  # not worked out until needed
    kept = drawn = 0
    while (kept if unbounded else drawn) < candidates:
        j, u, drawn = 0, rng.random() * total - shell.masses[0], drawn + 1
        while u > 0 and j < count - 1:
            j += 1
            u -= shell.masses[j]
        tilt, distance = shell.tilts[j], 0.0
        for a in range(d if shell.spreads[j, 0] < 0 else 0):
            shrink = 1 / (1 + 2 * tilt * parts.variances[j, a])
            shell.means[j, a] = shell.shifts[j, a] * shrink
            shell.spreads[j, a] = math.sqrt(parts.variances[j, a] * shrink)
        for a in range(d):
            if parts.variances[j, a]:
                v = shell.means[j, a] + shell.spreads[j, a] * rng.standard_normal()
            else:
                pieces = parts.pieces[parts.starts[j, a] : parts.stops[j, a]]
                v = draw_tilted(pieces, shell.shifts[j, a], tilt, math.sqrt(r2), rng)
            new[kept, a], distance = v, distance + v * v
        if not inner < distance <= r2:
            continue
        if unbounded or rng.standard_exponential() > tilt * (r2 - distance):
            if parts.turned[j]:
                _turn(parts.frames[j], new[kept], new[kept + 1])
            distances[kept], kept = distance, kept + 1
    return kept


@helper
def _turn(frame: Array, v: Array, spare: Array) -> None:
    for a in range(len(v)):
        spare[a], v[a] = v[a], 0
    for a in range(len(v)):
        for b in range(len(v)):
            v[a] += frame[a, b] * spare[b]


@helper
def _append_in_order(new: Array, distances: Array, order: Array, m: int, found: Array) -> None:
    for i in range(m):
        order[i] = i
    heapsort(distances, order, m)
    for i in range(m):
        for a in range(new.shape[1]):
            found[i, a] = new[order[i], a]
