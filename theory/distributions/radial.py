"""Components whose density depends only on a distance from their centre."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from theory.basics import Array, InputError
from theory.distributions.axes import Axis, Student
from theory.distributions.gaussian import Gaussian


class Radial:
    """It has the contours of the Gaussian `frame`. `squared` is the law of the squared distance."""

    independent = False
    frame: Gaussian
    squared: Axis
    axes: tuple[Axis, ...]

    @property
    def dim(self) -> int:
        return self.frame.dim

    @property
    def mean(self) -> Array:
        return np.array([axis.moments[0] for axis in self.axes])

    @property
    def cov(self) -> Array:
        with np.errstate(invalid="ignore"):
            return self.frame.cov * self.squared.moments[0] / self.dim

    @property
    def content(self) -> tuple[Any, ...]:
        return self.frame.content, self.squared.content

    def log_density(self, x: Array) -> Array:
        raise NotImplementedError

    def across(self, x: Array) -> Array:
        """In the plane: for each x, values of y between which the density is smooth."""
        raise NotImplementedError

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        self.squared.fill(squares := np.empty(n), rng)
        return self.placed(rng.standard_normal((self.dim, n)), squares * self.squared.scale)

    def from_uniform(self, u: Array) -> Array:
        z = special.ndtri(u.T)
        return self.placed(z, self.squared.ppf(special.chdtr(self.dim, np.sum(z * z, axis=0))))

    def placed(self, directions: Array, squares: Array) -> Array:
        z = directions * np.sqrt(squares.clip(0, 1e200) / np.sum(directions**2, axis=0))
        return (self.frame.root @ z + self.frame.mean[:, None]).T


class Ball(Radial):
    """Uniform within a radius of a centre."""

    def __init__(self, center: ArrayLike, radius: Any = 1.0) -> None:
        if np.ndim(radius) or not 1e-150 < radius < 1e150:
            raise InputError(f"a ball's radius must be a positive number, not {radius}")
        if np.ndim(center) > 1 or not np.isfinite(center).all():
            raise InputError("a ball's center must be a list of numbers")
        self.radius, self.frame = float(radius), Gaussian(center, radius**2)
        d, side = self.dim, 2 * self.radius
        self.squared = Axis(stats.powerlaw, (d / 2,), 0.0, 1.0)
        shapes = (d + 1) / 2, (d + 1) / 2
        self.axes = tuple(Axis(stats.beta, shapes, at - side / 2, side) for at in self.frame.mean)
        self.log_height = -log_ball_volume(d) - d * np.log(self.radius)

    def log_density(self, x: Array) -> Array:
        return np.where(self.frame.squared_distances(x) <= 1, self.log_height, -np.inf)

    def across(self, x: Array) -> Array:
        half = np.sqrt(np.maximum(1 - ((x - self.frame.mean[0]) / self.radius) ** 2, 0))
        return self.frame.across(x, np.outer(half, [-1, 1]))


class MultivariateT(Radial):
    """As scipy.stats.multivariate_t."""

    def __init__(self, loc: ArrayLike, shape: ArrayLike = 1.0, df: Any = 1.0) -> None:
        if np.ndim(df) or not 0 < df < np.inf:
            raise InputError(f"df must be a positive number, not {df}")
        self.df, self.frame = float(df), Gaussian(loc, shape)
        self.squared = Axis(stats.f, (self.dim, self.df), 0.0, float(self.dim))
        self.axes = tuple(Student(stats.t, (self.df,), a.loc, a.scale) for a in self.frame.axes)

    def log_density(self, x: Array) -> Array:
        half, rest = self.dim / 2, self.df / 2
        peak = self.frame.log_peak + special.gammaln(half) - special.betaln(half, rest)
        with np.errstate(over="ignore"):
            fall = np.log1p(self.frame.squared_distances(x) / self.df)
        return peak - half * np.log(rest) - (half + rest) * fall

    def across(self, x: Array) -> Array:
        far = ((x - self.axes[0].loc) / self.axes[0].scale) ** 2
        widening = np.sqrt((self.df + far) / (self.df + 1))
        return self.frame.across(x, np.outer(widening, self._conditional.quantiles))

    @cached_property
    def _conditional(self) -> Axis:
        return Student(stats.t, (self.df + 1,), 0.0, 1.0)


def log_ball_volume(d: int) -> float:
    return float(d / 2 * np.log(np.pi) - special.gammaln(d / 2 + 1))
