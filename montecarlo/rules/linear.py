"""Fisher's rule and least squares, on a stack of samples: x is (sample, point, axis)."""

import numpy as np

from theory.basics import Array
from theory.linear import fisher_machine, solve_scatter


def fisher(x: Array, y: Array, classes: int, threshold: str = "prior") -> Array:
    """Each sample's linear machine, from its class means and pooled covariance."""
    origin, columns = _from_first_point(x)
    members = (y[:, None, :] == np.arange(classes)[:, None]).astype(float)
    counts = members.sum(axis=-1)
    means = members @ columns.mT / np.maximum(counts, 1)[..., None]
    residuals = columns - means.mT @ members
    freedom = np.maximum(y.shape[1] - np.count_nonzero(counts, axis=1), 1)
    within = residuals @ residuals.mT / freedom[:, None, None]
    a = fisher_machine(counts / y.shape[1], means, within, threshold)
    a[..., 0] -= np.sum(a[..., 1:] * origin[:, None], axis=-1)
    return a


def least_squares(x: Array, y: Array, b: Array | float = 1.0) -> Array:
    """Each sample's solution of Ya = b on its signed points: a regression of ±b on x."""
    origin, columns = _from_first_point(x)
    centre = columns.mean(axis=-1, keepdims=True)
    columns -= centre
    target = np.where(y == 0, b, -b)[..., None]
    level = target.mean(axis=1, keepdims=True)
    w = solve_scatter(columns @ columns.mT, columns @ (target - level))[..., 0]
    return np.c_[level[:, 0, 0] - np.sum(w * (origin + centre[..., 0]), axis=-1), w]


def _from_first_point(x: Array) -> tuple[Array, Array]:
    """Offsets from a point of the sample, axis by axis: a constant column is then exactly 0."""
    return x[:, 0], np.subtract(x.mT, x[:, 0, :, None], order="C")
