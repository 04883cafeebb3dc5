"""A distribution on the line, worked out from its density alone."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import special

from theory.basics import Array, InputError

NODES, WEIGHTS = special.roots_sh_legendre(5)
FIRST_CELLS = 4096  # over a finite range; a peak far narrower than one of them may go unseen
OFFSETS = 2.0 ** np.arange(-40, 330, 1 / 16)  # from 1e-12 to 1e99, each 4% beyond the last
OFFSETS = np.union1d(OFFSETS, 2.0 ** np.arange(0, 24, 1 / 512))  # and 0.1% apart where peaks lie
# A cell is halved until its straight line misplaces this much mass, or in a tail this share of it.
MISPLACED, MISPLACED_SHARE, NEGLIGIBLE = 1e-13, 1e-6, 1e-19
MOST_CELLS = 2**20
MOST_HALVINGS = 200


class Tabulated:
    """Cells of known mass, so narrow that the density is a straight line in each.

    `total` is the density's integral, by which all the rest is divided. `hints` are points near
    which there is mass, and `noise` is how far the density may be off.
    """

    def __init__(
        self,
        density: Callable[[Array], Array],
        low: float,
        high: float,
        hints: Array,
        noise: float = 0,
    ) -> None:
        self._density, self._noise = density, noise
        starts, stops, masses, halves = self._refined(_first_knots(low, high, hints))
        self.total = float(masses.sum())
        if not self.total > 0:
            raise InputError("no mass was found under its density")
        self._starts, self._stops, self._masses = starts, stops, masses / self.total
        # The density is proportional to 1 + tilt·(2t − 1), as t runs from 0 to 1 across a cell.
        self._tilts = np.clip(2 - 4 * halves / np.where(masses > 0, masses, 1), -1, 1)
        self._below = np.r_[0, np.cumsum(self._masses)[:-1]]
        self._above = np.r_[np.cumsum(self._masses[::-1])[-2::-1], 0]

    def _mass(self, start: Array, stop: Array) -> Array:
        x = start[:, None] + (stop - start)[:, None] * NODES
        return self._heights(x) @ WEIGHTS * (stop - start)

    def _heights(self, x: Array) -> Array:
        with np.errstate(all="ignore"):  # a formula may overflow where there is no mass
            heights = np.nan_to_num(self._density(x.ravel()), nan=0, posinf=0).reshape(x.shape)
        if heights.min(initial=0) < -1e-9:
            raise InputError(f"its density is negative at {x.flat[heights.argmin()]:g}")
        return np.where(heights > self._noise, heights, 0)

    def _refined(self, knots: Array) -> Array:
        """Rows of each cell's start, stop and mass, and of the mass in its first half."""
        start, stop, done = knots[:-1], knots[1:], []
        for halvings_left in reversed(range(MOST_HALVINGS)):
            width = stop - start
            middle = start + width / 2
            first, second = self._mass(start, middle), self._mass(middle, stop)
            mass, slope = first + second, 2 * (second - first)
            # The ends are looked at too, since a jump beside one is between no two nodes.
            hair = np.maximum(1e-12 * width, np.spacing(abs(middle)))
            ends = self._heights(np.c_[start + hair, stop - hair])
            off = abs(ends * width[:, None] - np.c_[mass - slope, mass + slope]).max(axis=1) / 10
            loose = off > np.minimum(MISPLACED, MISPLACED_SHARE * mass)
            loose &= off > NEGLIGIBLE + self._noise * width
            loose &= (width > 8 * np.spacing(abs(middle))) & (halvings_left > 0)
            done.append(np.array([start, stop, mass, first])[:, ~loose])
            if not loose.any():
                break
            if 2 * loose.sum() + sum(cells.shape[1] for cells in done) > MOST_CELLS:
                raise InputError("its integral is infinite, or it is too rough to integrate")
            start, stop = np.r_[start[loose], middle[loose]], np.r_[middle[loose], stop[loose]]
        cells = np.hstack(done)
        return cells[:, np.argsort(cells[0])]

    @cached_property
    def moments(self) -> tuple[float, float]:
        """The mean and variance. One that leans on tails beyond any sample does not exist."""
        width = self._stops - self._starts
        centres = self._starts + width * (0.5 + self._tilts / 6)
        mean = float(self._masses @ centres)
        beyond = np.minimum(self._below, self._above) + self._masses < 1e-30
        first = self._masses * abs(centres - mean)
        second = self._masses * ((centres - mean) ** 2 + width**2 / 12)
        if first[beyond].sum() > 1e-3 * first.sum():
            return np.nan, np.nan
        return mean, np.inf if second[beyond].sum() > 1e-3 * second.sum() else float(second.sum())

    @cached_property
    def jumps(self) -> Array:
        """Where the density steps: at a knot, or where the cells shrink to almost nothing."""
        knots, width = self._starts[1:], self._stops - self._starts
        narrow = width < 1e-10 * np.ptp(self.ppf(np.array([0.1, 0.9])))
        hair = 1e-9 * np.minimum(width[1:], width[:-1])
        steps = self._differ(knots - hair, knots + hair) & ~narrow[1:] & ~narrow[:-1]
        found = knots[steps & (self._masses[1:] + self._masses[:-1] > MISPLACED)].tolist()
        tiny = np.flatnonzero(narrow)
        runs = np.split(tiny, 1 + np.flatnonzero(np.diff(tiny) > 1)) if len(tiny) else []
        for run in runs:
            heights = self._heights(x := np.r_[self._starts[run], self._stops[run[-1]]])
            before, after = self._step(*x[abs(np.diff(heights)).argmax() :][:2])
            if self._differ(before, after) and run[0] > 0 and run[-1] < len(width) - 1:
                found.append(after if abs(after) > 1e-249 else 0.0)
        return np.unique(found)

    def _differ(self, x: Array | float, beside: Array | float) -> Array:
        left, right = self._heights(np.array([x, beside]))
        return abs(left - right) > 1e-5 * (left + right)

    def _step(self, before: float, after: float) -> tuple[float, float]:
        """The floats on either side of a step."""
        while before < (middle := (before + after) / 2) < after and after - before > 1e-250:
            left, between, right = self._heights(np.array([before, middle, after]))
            past = abs(between - left) > abs(between - right)
            before, after = (before, middle) if past else (middle, after)
        return before, after

    def cdf(self, x: Array) -> Array:
        cell, t = self._place(x)
        return self._below[cell] + self._masses[cell] * _share(t, self._tilts[cell])

    def sf(self, x: Array) -> Array:
        cell, t = self._place(x)
        return self._above[cell] + self._masses[cell] * _share(1 - t, -self._tilts[cell])

    def ppf(self, u: Array) -> Array:
        cell = np.maximum(np.searchsorted(self._below, u) - 1, 0)
        t = self._across(cell, u - self._below[cell], self._tilts[cell])
        return self._starts[cell] + t * (self._stops[cell] - self._starts[cell])

    def isf(self, u: Array) -> Array:
        cell = -np.maximum(np.searchsorted(self._above[::-1], u), 1)
        t = self._across(cell, u - self._above[cell], -self._tilts[cell])
        return self._stops[cell] - t * (self._stops[cell] - self._starts[cell])

    def _place(self, x: Array) -> tuple[Array, Array]:
        cell = np.searchsorted(self._stops[:-1], x)
        start, stop = self._starts[cell], self._stops[cell]
        return cell, np.clip((x - start) / (stop - start), 0, 1)

    def _across(self, cell: Array, mass: Array, tilt: Array) -> Array:
        """How far across its cell this much mass reaches: the inverse of `_share`."""
        share = np.clip(mass / np.maximum(self._masses[cell], 1e-300), 1e-300, 1)
        return 2 * share / (1 - tilt + np.sqrt((1 - tilt) ** 2 + 4 * tilt * share))


def _share(t: Array, tilt: Array) -> Array:
    """Of a cell's mass, in the first t of its width."""
    return t * (1 - tilt * (1 - t))


def rough_total(density: Callable[[Array], Array], low: float, high: float) -> float:
    """The order of the integral of its size, by the midpoint rule."""
    knots = _first_knots(low, high, np.empty(0))
    heights = np.nan_to_num(abs(density((knots[1:] + knots[:-1]) / 2)), posinf=np.inf)
    with np.errstate(over="ignore"):
        return float(heights @ np.diff(knots))


def _first_knots(low: float, high: float, hints: Array) -> Array:
    """Even steps over what is known to hold mass, and widening steps beyond."""
    known = np.r_[low, high, hints]
    known = np.sort(known[np.isfinite(known)]) if np.isfinite(known).any() else np.zeros(1)
    even = np.linspace(known[0], known[-1], FIRST_CELLS + 1)
    knots = np.r_[known, even, known[0] - OFFSETS, known[-1] + OFFSETS]
    knots[abs(knots) < 1e-200] = 0  # nearer a pole at 0, a density may overflow
    return np.unique(knots.clip(low, high))
