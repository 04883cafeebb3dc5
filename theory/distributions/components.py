"""The parts that classes are mixed from.

Points are rows. Arrays of them are laid out axis by axis, so that NumPy's loops are long.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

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

    def __repr__(self) -> str:
        cov = np.diag(self.cov) if self.independent else self.cov
        return f"Gaussian({self.mean.tolist()}, {cov.tolist()})"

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


@dataclass(frozen=True)
class Product:
    """Independent coordinates."""

    axes: tuple[Axis, ...]
    independent = True

    @property
    def dim(self) -> int:
        return len(self.axes)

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
