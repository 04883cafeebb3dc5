"""The minimum squared error rule."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from montecarlo.rules.linear import Linear, from_first_point
from montecarlo.rules.parameters import Parameter
from theory import Array, InputError, Problem
from theory.linear import population_mse, solve_scatter


class LeastSquares(Linear):
    """The least-squares solution of Ya = b on the signed points."""

    name = "mse"

    b: Annotated[ArrayLike, Parameter("The margin, or one for each point.", swept=False)] = 1.0

    def train_all(self, x: Array, y: Array, classes: int) -> dict[str, Any]:
        b, n = np.asarray(self.b, float), y.shape[1]
        if b.shape not in [(), (n,)] or not ((b > 0) & (b < np.inf)).all():
            raise InputError(f"b must be a positive number, or one for each of the {n} points")
        return {"weights": least_squares(x, y, b)}

    def population(self, problem: Problem) -> Array:
        return population_mse(problem.as_labelled)


def least_squares(x: Array, y: Array, b: Array) -> Array:
    """It is a regression of ±b on x."""
    origin, columns = from_first_point(x)
    centre = columns.mean(axis=-1, keepdims=True)
    columns -= centre
    target = np.where(y == 0, b, -b)[..., None]
    level = target.mean(axis=1, keepdims=True)
    w = solve_scatter(columns @ columns.mT, columns @ (target - level))[..., 0]
    return np.c_[level[:, 0, 0] - np.sum(w * (origin + centre[..., 0]), axis=-1), w]
