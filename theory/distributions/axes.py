"""The distribution of one coordinate: any continuous family of scipy.stats."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import special

from theory.basics import Array

LOG_POLE = 700.0  # near the log of the largest float
TAILS = np.array([1e-13, 1e-7, 1e-3])
DEPTHS = special.expit(np.arange(-34, 0, 0.5))  # tail masses from 2e-15, each 1.65 times the last


@dataclass(frozen=True, eq=False)
class Axis:
    """A SciPy family with its parameters. Families of one name are one family."""

    family: Any
    shapes: tuple[float, ...]
    loc: float
    scale: float

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Axis) and self.content == other.content

    def __hash__(self) -> int:
        return hash(self.content)

    @cached_property
    def content(self) -> tuple[object, ...]:
        return self.family.name, *map(float, self._parameters)

    @property
    def _parameters(self) -> tuple[float, ...]:
        return (*self.shapes, self.loc, self.scale)

    @property
    def standard(self) -> Axis:
        """The same distribution at location 0 and scale 1."""
        return replace(self, loc=0.0, scale=1.0)

    def fill(self, out: Array, rng: np.random.Generator) -> None:
        """Fill an array with draws from the standard form."""
        out[:] = self.family.rvs(*self.shapes, size=len(out), random_state=rng)

    def log_density(self, x: Array) -> Array:
        logs = self._logpdf(x)
        for pole, level in self.poles.items():
            logs[abs(x - pole) < self._spacing(pole) * 0.75] = level
        return logs

    def _logpdf(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            logs = self.family.logpdf(x, *self._parameters)
        # A pole stays the largest density, and a tail that overflows is empty.
        return np.nan_to_num(logs, nan=-np.inf, posinf=LOG_POLE, neginf=-np.inf)

    @cached_property
    def poles(self) -> dict[float, float]:
        """Where the density is infinite, with the log of its mean over what rounds to that point.

        A share of the draws lands there exactly, and their posterior is the ratio of those means.
        """
        found = {}
        for point in np.unique(np.r_[self.corners, self.loc]).tolist():
            sides, step = np.array([-1, 1]), self._spacing(point)
            far = sides * self.resolved_from(point)
            near = self._logpdf(point + far / 1024).max()
            if near > self._logpdf(point + far).max() + 0.1:
                # The mass is a power of the distance, so each halving divides it alike.
                reach = step * np.array([32, 16])
                outer, inner = self.mass(point - reach, point + reach)
                found[point] = float(np.log(inner / step * 2) + 5 * np.log(inner / outer))
            elif self._logpdf(np.array([point]))[0] >= LOG_POLE:  # so weak that it is nearly level
                found[point] = float(near)
        return found

    @property
    def unresolved(self) -> float:
        """The mass that its distribution function may misplace."""
        return 0.0

    def resolved_from(self, point: float) -> float:
        """A distance from the point that floats still resolve to six digits."""
        return max(2.0**22 * self._spacing(point), 1e-30 * self.scale)

    def _spacing(self, point: float) -> float:
        """Between the floats that a draw near this point can land on."""
        size = max(abs(point), abs(point - self.loc))
        return max(float(np.spacing(size * (1 - 1e-15))), 1e-290)

    def cdf(self, x: Array) -> Array:
        return self.family.cdf(x, *self._parameters)

    def sf(self, x: Array) -> Array:
        return self.family.sf(x, *self._parameters)

    def ppf(self, u: Array) -> Array:
        return self.family.ppf(u, *self._parameters)

    def isf(self, u: Array) -> Array:
        return self.family.isf(u, *self._parameters)

    def mass(self, low: Array, high: Array) -> Array:
        """Pr[low < X < high], taken from the nearer tail so that nothing cancels."""
        below = self.cdf(low)
        return np.where(below < 0.5, self.cdf(high) - below, self.sf(low) - self.sf(high))

    def mass_within(self, x: Array, radius: Array) -> Array:
        """Pr[|X − x| < radius], however small that is."""
        mass = self.mass(x - radius, x + radius)
        # A difference of two nearly equal CDFs is mostly rounding; there Gauss's rule is exact.
        tiny = mass < 1e-5 * np.minimum(self.cdf(x), self.sf(x))
        nodes = x[tiny] + np.outer([-1, 1], radius[tiny]) / np.sqrt(3)
        mass[tiny] = radius[tiny] * np.exp(self.log_density(nodes)).sum(axis=0)
        return mass

    @cached_property
    def moments(self) -> tuple[float, float]:
        """The mean and variance, which need not be finite."""
        mean, variance = self.family.stats(*self._parameters, moments="mv")
        return float(mean), float(variance)

    @cached_property
    def corners(self) -> Array:
        """Where the density is known to jump or bend."""
        ends = np.array(self.family.support(*self._parameters))
        return ends[np.isfinite(ends)]

    @cached_property
    def quantiles(self) -> Array:
        """The median and points ever deeper in both tails, between which the mass lies."""
        with np.errstate(all="ignore"):
            points = np.r_[self.ppf(np.r_[TAILS, 0.5]), self.isf(TAILS)]
        return np.unique(points[np.isfinite(points)])

    @cached_property
    def cuts(self) -> Array:
        """Cells that close in on each tail by mass, and on each corner from both sides."""
        with np.errstate(all="ignore"):
            points = np.r_[self.ppf(np.r_[DEPTHS, 0.5]), self.isf(DEPTHS)]
        steps = np.ptp(self.ppf(np.array([0.1, 0.9]))) * 2.0 ** np.arange(-40, 4)
        points = np.r_[points, np.add.outer(self.corners, np.r_[-steps, steps]).ravel()]
        points = points[abs(points) < 1e100]  # so that squared distances stay finite
        for corner in self.corners:  # a cell of a few floats would not be drawn evenly
            points = points[abs(points - corner) > 1024 * self._spacing(corner)]
        return np.union1d(points, self.corners)


class Normal(Axis):
    """The commonest family, without the cost of SciPy's argument checks."""

    poles: ClassVar[dict[float, float]] = {}

    def fill(self, out: Array, rng: np.random.Generator) -> None:
        rng.standard_normal(out=out)

    def log_density(self, x: Array) -> Array:
        return -0.5 * ((x - self.loc) / self.scale) ** 2 - np.log(self.scale * np.sqrt(2 * np.pi))

    def cdf(self, x: Array) -> Array:
        return special.ndtr((x - self.loc) / self.scale)

    def sf(self, x: Array) -> Array:
        return special.ndtr((self.loc - x) / self.scale)

    def ppf(self, u: Array) -> Array:
        return self.loc + self.scale * special.ndtri(u)

    def isf(self, u: Array) -> Array:
        return self.loc - self.scale * special.ndtri(u)


class Student(Axis):
    """The usual heavy tails: Student's t, and Cauchy, which is t with one degree of freedom."""

    def fill(self, out: Array, rng: np.random.Generator) -> None:
        (df,) = self.shapes or (1.0,)
        for part in np.array_split(out, 1 + len(out) // 2**17):  # copied while still in the cache
            part[:] = rng.standard_t(df, len(part))

    def log_density(self, x: Array) -> Array:
        (df,) = self.shapes or (1.0,)
        peak = -special.betaln(0.5, df / 2) - np.log(self.scale * np.sqrt(df))
        with np.errstate(over="ignore"):
            squares = ((x - self.loc) / (self.scale * np.sqrt(df))) ** 2
            # log1p is much the slower, and its digits matter only when they are much multiplied.
            return peak - (df + 1) / 2 * (np.log1p(squares) if df > 100 else np.log(1 + squares))


class Trapezoid(Axis):
    """A density that rises, stays level and falls: uniform, triangular or trapezoidal."""

    def fill(self, out: Array, rng: np.random.Generator) -> None:
        if self.shapes:
            super().fill(out, rng)
        else:
            rng.random(out=out)

    @cached_property
    def corners(self) -> Array:
        rise, fall = (self.shapes[0], self.shapes[-1]) if self.shapes else (0, 1)
        return self.loc + self.scale * np.array([0, rise, fall, 1])

    def log_density(self, x: Array) -> Array:
        start, rise, fall, end = self.corners
        log_top = np.log(2 / (end - start + fall - rise))
        inside = (start <= x) & (x <= end)
        if not self.shapes:
            return np.array([-np.inf, log_top]).take(inside.view(np.int8))
        height = inside.astype(float)
        if rise > start:
            height = np.minimum(height, (x - start) / (rise - start))
        if end > fall:
            height = np.minimum(height, (end - x) / (end - fall))
        with np.errstate(divide="ignore"):
            return log_top + np.log(np.maximum(height, 0))
