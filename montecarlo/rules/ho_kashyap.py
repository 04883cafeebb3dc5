"""Ho and Kashyap's rule, which also tells whether a sample can be separated."""

from functools import partial
from typing import Annotated, Any

import numpy as np

from montecarlo.neighbours.jit import kernel
from montecarlo.rules.linear import Linear, from_first_point
from montecarlo.rules.parameters import Parameter, Passes
from theory import Array
from theory.linear import signed

ROUNDING = 1e-10  # of a residual, beside margins that start at 1
LOOK_EVERY = 8  # passes, for a proof, which is dear; and later once in each eighth of those made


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
        points = np.ascontiguousarray(signed(columns.mT / scale[:, None], y))
        inverse, b = np.linalg.pinv(points, ROUNDING), np.ones(y.shape)
        weights, updates = np.empty(inverse.shape[:2]), np.zeros(len(y), int)
        e, separable, going, until = np.empty_like(b), np.full(len(y), None), np.arange(len(y)), 0
        while len(going):
            _steps(points, inverse, self.rho, going, until, b, e, weights, updates)
            separated = (e + b)[going].min(axis=1) > ROUNDING
            done = separated | _proves_overlap(points[going], e[going, :, None])
            separable[going[done]] = separated[done]
            going = going[~done & (until < self.passes)]
            until = min(until + max(LOOK_EVERY, until // LOOK_EVERY), self.passes)
        weights[:, 1:] /= scale
        weights[:, 0] -= np.sum(weights[:, 1:] * origin, axis=1)
        proved = np.array([each is not None for each in separable])
        found = {"separable": separable, "converged": separable.astype(bool), "proved": proved}
        return {"weights": weights, "updates": updates} | found


@partial(kernel, fastmath={"reassoc"})
def _steps(
    points: Array,
    inverse: Array,
    rho: float,
    samples: Array,
    until: int,
    b: Array,
    e: Array,
    a: Array,
    updates: Array,
) -> None:
    """Take each of these samples on to this update, or until it is separated."""
    n, axes = points.shape[1:]
    for s in samples:
        while True:
            if until:
                updates[s] += 1
                for i in range(n):
                    b[s, i] += rho * (e[s, i] + abs(e[s, i]))
            e[s] = 0
            for j in range(axes):
                weight = 0.0
                for i in range(n):
                    weight += inverse[s, j, i] * b[s, i]
                for i in range(n):
                    e[s, i] += points[s, i, j] * weight
                a[s, j] = weight
            least = e[s].min()
            e[s] -= b[s]
            if least > ROUNDING or updates[s] == until:
                break


def _proves_overlap(points: Array, e: Array) -> Array:
    """A residual has Yᵀe = 0, so if e ≤ 0 and e ≠ 0 then no Ya is positive. The positive part of e
    vanishes only in the limit, which is the residual on the other points alone: so try that."""
    short = points * (e < 0)
    limit = np.minimum(e, 0) - short @ (np.linalg.pinv(short, ROUNDING) @ np.minimum(e, 0))
    return (limit.max(axis=(1, 2)) < ROUNDING) & (limit.min(axis=(1, 2)) < -(ROUNDING**0.5))
