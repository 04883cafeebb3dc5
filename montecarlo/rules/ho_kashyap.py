"""Ho and Kashyap's rule, which also tells whether a sample can be separated."""

from typing import Annotated, Any

import numpy as np

from montecarlo.rules.linear import Linear, from_first_point
from montecarlo.rules.parameters import Parameter, Passes
from theory import Array
from theory.linear import signed

ROUNDING = 1e-10  # of a residual, beside margins that start at 1
LOOK_EVERY = 8  # passes, for a proof; a look costs about as much as that many


class HoKashyap(Linear):
    """Least squares with growing margins: a = Y⁺b, e = Ya − b, b += ρ(e + |e|).

    `separable` is True once Ya > 0, False once a residual e ≤ 0 that is not 0 proves that no a can
    do that, and None if the passes ran out first. `proved` is whether it is either.
    """

    name = "ho-kashyap"
    measures = ("updates", "converged", "proved")

    passes: Passes = 1000
    rho: Annotated[float, Parameter("How fast Ho-Kashyap's margins grow.", 0, 1, open=True)] = 0.5

    def train_all(self, x: Array, y: Array, classes: int) -> dict[str, Any]:
        origin, columns = from_first_point(x)
        scale = abs(columns).max(axis=2)  # no unit changes the rule, and these round the least
        scale[scale == 0] = 1
        points = signed(columns.mT / scale[:, None], y)
        inverse, b = np.linalg.pinv(points, ROUNDING), np.ones((*y.shape, 1))
        weights, updates = np.empty(inverse.shape[:2]), np.zeros(len(y), int)
        separable = np.full(len(y), None)
        going: Array = np.arange(len(y))
        for step in range(self.passes + 1):
            a = inverse @ b
            e = points @ a - b
            weights[going], updates[going] = a[..., 0], step
            done = separated = (e + b).min(axis=(1, 2)) > ROUNDING
            if step % LOOK_EVERY == 0:
                done = separated | _proves_overlap(points, e)
            b += self.rho * (e + abs(e))
            if done.any():
                separable[going[done]] = separated[done]
                going, points, inverse, b = going[~done], points[~done], inverse[~done], b[~done]
            if not len(going):
                break
        weights[:, 1:] /= scale
        weights[:, 0] -= np.sum(weights[:, 1:] * origin, axis=1)
        proved = np.array([each is not None for each in separable])
        found = {"separable": separable, "converged": separable.astype(bool), "proved": proved}
        return {"weights": weights, "updates": updates} | found


def _proves_overlap(points: Array, e: Array) -> Array:
    """A residual has Yᵀe = 0, so if e ≤ 0 and e ≠ 0 then no Ya is positive. The positive part of e
    vanishes only in the limit, which is the residual on the other points alone: so try that."""
    short = points * (e < 0)
    limit = np.minimum(e, 0) - short @ (np.linalg.pinv(short, ROUNDING) @ np.minimum(e, 0))
    return (limit.max(axis=(1, 2)) < ROUNDING) & (limit.min(axis=(1, 2)) < -(ROUNDING**0.5))
