"""The parts that classes are mixed from.

Points are rows. Arrays of them are laid out axis by axis, so that NumPy's loops are long.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, special, stats

from theory.basics import Array, InputError
from theory.distributions.axes import Axis, Normal

MOST_DIMENSIONS = 1000
MOST_COMPONENTS = 1000


class Gaussian:
    """N(mean, cov), where `cov` is a number, a diagonal or a matrix."""

    def __init__(self, mean: ArrayLike, cov: ArrayLike = 1.0) -> None:
        self.mean = np.atleast_1d(np.asarray(mean, float))
        self.dim = d = len(self.mean)
        cov = np.asarray(cov, float)
        if self.mean.ndim != 1 or d == 0:
            raise InputError("mean must be a list of numbers")
        if cov.shape not in [(), (d,), (d, d)]:
            raise InputError(f"cov has shape {cov.shape}, but mean has dimension {d}")
        if not (np.isfinite(self.mean).all() and np.isfinite(cov).all()):
            raise InputError("mean and cov must be finite")
        self.cov = cov if cov.ndim == 2 else np.eye(d) * cov
        if np.abs(self.cov - self.cov.T).max() > 1e-10 * np.abs(self.cov).max():
            raise InputError("the covariance is not symmetric")
        try:
            self.root = np.linalg.cholesky(self.cov)
        except np.linalg.LinAlgError:
            raise InputError("the covariance is not positive definite") from None
        self.independent = np.count_nonzero(self.cov) == d
        self._scales = np.diag(self.root)[:, None]
        self.log_peak = -np.log(self._scales).sum() - d / 2 * np.log(2 * np.pi)

    @property
    def content(self) -> tuple[Any, ...]:
        return "gaussian", self.mean, np.diag(self.cov) if self.independent else self.cov

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        """The marginal distribution of each coordinate."""
        pairs = zip(self.mean.tolist(), np.sqrt(np.diag(self.cov)).tolist(), strict=True)
        return tuple(Normal(stats.norm, (), loc, scale) for loc, scale in pairs)

    @cached_property
    def _whitener(self) -> Array:
        return linalg.solve_triangular(self.root, np.eye(self.dim), lower=True)

    def from_uniform(self, u: Array) -> Array:
        """Carry the uniform distribution on the unit cube to this one."""
        z = special.ndtri(u.T, order="C")
        z = np.multiply(z, self._scales, out=z) if self.independent else self.root @ z
        return np.add(z, self.mean[:, None], out=z).T

    def log_density(self, x: Array) -> Array:
        z = np.subtract(x.T, self.mean[:, None], order="C")
        z = np.multiply(z, 1 / self._scales, out=z) if self.independent else self._whitener @ z
        return self.log_peak - 0.5 * np.einsum("in,in->n", z, z)

    def mass_within(self, x: Array, radius: Array) -> Array:
        """Of the ball about each point, if this is spherical."""
        if self.dim == 1:
            return self.axes[0].mass_within(x[:, 0], radius)
        shift = np.sum((x - self.mean) ** 2, axis=1) / self.cov[0, 0]
        return special.chndtr(radius**2 / self.cov[0, 0], self.dim, shift)


@dataclass(frozen=True)
class Product:
    """Independent coordinates."""

    axes: tuple[Axis, ...]
    independent = True

    @property
    def dim(self) -> int:
        return len(self.axes)

    @property
    def content(self) -> tuple[Any, ...]:
        return tuple(axis.content for axis in self.axes)

    @property
    def mean(self) -> Array:
        return np.array([axis.moments[0] for axis in self.axes])

    @property
    def cov(self) -> Array:
        return np.diag([axis.moments[1] for axis in self.axes])

    def from_uniform(self, u: Array) -> Array:
        """Carry the uniform distribution on the unit cube to this one."""
        return np.array([axis.ppf(u[:, i]) for i, axis in enumerate(self.axes)]).T

    def log_density(self, x: Array) -> Array:
        if self._one_form is None:
            first, *rest = (axis.log_density(x[:, i]) for i, axis in enumerate(self.axes))
            return sum(rest, first)
        form, locs, scales = self._one_form
        return form.log_density((x.T - locs) / scales).sum(axis=0) - np.log(scales).sum()

    def mass_within(self, x: Array, radius: Array) -> Array:
        """Of the interval about each point, if this is on the line."""
        return self.axes[0].mass_within(x[:, 0], radius)

    @cached_property
    def _one_form(self) -> tuple[Axis, Array, Array] | None:
        """Coordinates of one SciPy family and shape take one call, whose overhead is large."""
        if self.dim == 1 or any(type(axis) is not Axis or axis.poles for axis in self.axes):
            return None
        if len({axis.standard for axis in self.axes}) > 1:
            return None
        locs, scales = np.array([[axis.loc, axis.scale] for axis in self.axes]).T[..., None]
        return self.axes[0].standard, locs, scales


Component = Gaussian | Product


class LogDensities:
    """Of several components, a row for each. For many Gaussians, one product gives them all."""

    def __init__(self, parts: Sequence[Component]) -> None:
        self._parts, self._coefficients = parts, None
        gaussians, d = [part for part in parts if isinstance(part, Gaussian)], parts[0].dim
        upright = all(part.independent for part in parts)
        if len(gaussians) < max(len(parts), 3) or not (upright or d < min(len(parts), 10)):
            return
        self._pairs = i, j = (np.arange(d),) * 2 if upright else np.triu_indices(d)
        self._origin, rows = np.mean([part.mean for part in parts], axis=0), []
        for part in gaussians:
            precision = np.diag(1 / np.diag(part.cov)) if upright else np.linalg.inv(part.cov)
            slope = precision @ (offset := part.mean - self._origin)
            if abs(offset) @ abs(precision) @ abs(offset) > 1e5:  # the terms would cancel
                return
            squares = -precision[i, j] / np.where(i == j, 2, 1)
            rows.append(np.r_[squares, slope, part.log_peak - slope @ offset / 2])
        self._coefficients = np.array(rows)

    def __call__(self, x: Array) -> Array:
        if self._coefficients is None:
            return np.array([part.log_density(x) for part in self._parts])
        z, (i, j) = np.clip(x.T - self._origin[:, None], -1e140, 1e140), self._pairs
        return self._coefficients @ np.vstack([z[i] * z[j], z, np.ones(len(x))])


def independent(axes: Iterable[Axis]) -> Component:
    """The component with these independent coordinates: a Gaussian, if they are all normal."""
    axes = tuple(axes)
    if all(isinstance(axis, Normal) for axis in axes):
        return Gaussian([axis.loc for axis in axes], [axis.scale**2 for axis in axes])
    return Product(axes)


def check_size(dim: int, components: int) -> None:
    if not 1 <= dim <= MOST_DIMENSIONS:
        raise InputError(f"the dimension must be from 1 to {MOST_DIMENSIONS}, not {dim}")
    if components > MOST_COMPONENTS:
        raise InputError(f"a problem has at most {MOST_COMPONENTS} components, not {components}")
