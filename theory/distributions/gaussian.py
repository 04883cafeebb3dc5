"""A Gaussian component."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, special, stats

from theory.basics import Array, InputError
from theory.distributions.axes import Axis, Normal

SIGMAS = np.array([-7.5, -3.0, 0.0, 3.0, 7.5])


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
        return self._from_standard(special.ndtri(u.T, order="C"))

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        rng.standard_normal(out=(z := np.empty((self.dim, n))).ravel())
        return self._from_standard(z)

    def _from_standard(self, z: Array) -> Array:
        z = np.multiply(z, self._scales, out=z) if self.independent else self.root @ z
        return np.add(z, self.mean[:, None], out=z).T

    def log_density(self, x: Array) -> Array:
        return self.log_peak - 0.5 * self.squared_distances(x)

    def squared_distances(self, x: Array) -> Array:
        """Mahalanobis's, from the mean."""
        z = np.subtract(x.T, self.mean[:, None], order="C")
        z = np.multiply(z, 1 / self._scales, out=z) if self.independent else self._whitener @ z
        return np.einsum("in,in->n", z, z)

    def across(self, x: Array, steps: Array = SIGMAS) -> Array:
        """In the plane: for each x, the y that are these many deviations from its mean."""
        slope, spread = self.cov[0, 1] / self.cov[0, 0], self.root[1, 1]
        return (self.mean[1] + slope * (x - self.mean[0]))[:, None] + spread * steps

    def mass_within(self, x: Array, radius: Array) -> Array:
        """Of the ball about each point, if this is spherical."""
        if self.dim == 1:
            return self.axes[0].mass_within(x[:, 0], radius)
        shift = np.sum((x - self.mean) ** 2, axis=1) / self.cov[0, 0]
        return special.chndtr(radius**2 / self.cov[0, 0], self.dim, shift)
