"""The parts that classes are mixed from.

Points are rows. Arrays of them are laid out axis by axis, so that NumPy's loops are long.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from theory.basics import Array, InputError
from theory.distributions.atoms import Atoms
from theory.distributions.axes import Axis, Normal
from theory.distributions.gaussian import Gaussian
from theory.distributions.radial import Radial

MOST_DIMENSIONS = 1000
MOST_COMPONENTS = 1000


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

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return self.from_uniform(rng.random((self.dim, n)).T)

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


Component = Gaussian | Product | Radial | Atoms


class LinearOdds(NamedTuple):
    """Of Gaussians with one covariance, a row for each: its log density less the first one's."""

    origin: Array
    slopes: Array
    levels: Array

    @classmethod
    def of(cls, parts: Sequence[Component]) -> LinearOdds | None:
        first = parts[0]
        if not all(isinstance(c, Gaussian) and np.array_equal(c.cov, first.cov) for c in parts):
            return None
        offsets = np.array([part.mean - first.mean for part in parts])
        slopes = np.linalg.solve(first.cov, offsets.T).T
        distances = np.sum(slopes * offsets, axis=1)
        if distances.max() > 1e4:  # the terms would cancel
            return None
        return cls(first.mean[:, None], slopes, -distances[:, None] / 2)

    def __call__(self, x: Array) -> Array:
        return np.dot(self.slopes, x.T - self.origin) + self.levels


class LogDensities:
    """Of several components, a row for each. For many Gaussians, one product gives them all."""

    def __init__(self, parts: Sequence[Component]) -> None:
        self._parts, self._coefficients = parts, None
        self._odds = LinearOdds.of(parts) if len(parts) > 2 else None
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
        if self._odds:
            return self._odds(x) + self._parts[0].log_density(x)
        if self._coefficients is None:
            logs = {part: part.log_density(x) for part in set(self._parts)}  # classes may share one
            return np.array([logs[part] for part in self._parts])
        z, (i, j) = np.subtract(x.T, self._origin[:, None], order="C"), self._pairs
        np.clip(z, -1e140, 1e140, out=z)
        logs = self._coefficients[:, len(i) : -1] @ z + self._coefficients[:, -1:]
        products = np.square(z, out=z) if len(i) == len(z) else z[i] * z[j]
        return np.add(logs, self._coefficients[:, : len(i)] @ products, out=logs)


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
