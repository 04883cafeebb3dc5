"""The linear rule with the fewest training errors, which is NP-hard to find in general."""

from typing import Any

import numpy as np

from montecarlo.neighbours.jit import helper, kernel
from montecarlo.rules.fisher import Fisher
from montecarlo.rules.linear import Linear
from theory import Array, Problem
from theory.linear import best_linear, signed

EXACT_IN_PLANE = 200  # points; the search takes time n³


class FewestErrors(Linear):
    """The linear rule with the fewest training errors."""

    name = "fewest-errors"

    def method(self, n: int, d: int) -> str:
        exact = d == 1 or (d == 2 and n <= EXACT_IN_PLANE)
        return "exact" if exact else "coordinate descent from Fisher's rule"

    def train_all(self, x: Array, y: Array, classes: int) -> dict[str, Any]:
        method = self.method(*x.shape[1:])
        weights = list(map(_search if method == "exact" else _descend, x, y, strict=True))
        return {"weights": np.array(weights), "method": np.full(len(x), method)}

    def population(self, problem: Problem) -> Array:
        # Noise below a half leaves the order of any two rules' errors as it is.
        return best_linear(problem if problem.label_noise < 0.5 else problem.as_labelled)

    def limit_applies(self, problem: Problem, n: int) -> bool:
        return n == 0 or problem.dim == 1  # elsewhere, a large sample gets the heuristic


def _search(x: Array, y: Array) -> Array:
    directions = np.ones((1, 1)) if x.shape[1] == 1 else _directions(x)
    order = np.argsort(x @ directions[0])
    return _best_of(directions, x[order], y[order] == 0)


def _directions(x: Array) -> Array:
    """One direction for each order in which the points can project, in turning order."""
    i, j = np.triu_indices(len(x), 1)
    dx, dy = (x[i] - x[j]).T
    swaps = np.unique(np.r_[0, np.arctan2(dx, -dy) % np.pi, np.pi])
    angles = ((swaps[:-1] + swaps[1:]) / 2)[np.diff(swaps) > 1e-13]
    return np.c_[np.cos(angles), np.sin(angles)]


def _descend(x: Array, y: Array) -> Array:
    """Move one weight at a time to its exact best value, until none can lower the count."""
    centre = x.mean(axis=0)
    points = signed(x - centre, y)
    (a,) = Fisher().train_all((x - centre)[None], y[None], 2)["weights"]
    fewest, improved = np.count_nonzero(points @ a <= 0), True
    while improved and fewest:
        improved = False
        for j, column in enumerate(points.T):
            moving = column != 0
            if not moving.any():
                continue
            flips = -(points @ a)[moving] / column[moving]
            order, trial = np.argsort(flips), a.copy()
            # A point with a positive entry is right once the step passes its flip.
            trial[j] += _best_cut(flips[order], column[moving][order] < 0)[1]
            if (errors := np.count_nonzero(points @ trial <= 0)) < fewest:
                a, fewest, improved = trial, errors, True
    return np.r_[a[0] - a[1:] @ centre, a[1:]]


@kernel
def _best_of(directions: Array, x: Array, first_class: Array) -> Array:
    n, d = x.shape
    a, fewest, order, along = np.zeros(d + 1), n + 1, np.arange(n), np.empty(n)
    above, below = np.empty(n, np.bool_), np.empty(n, np.bool_)
    for w in directions:
        for i in range(n):  # an insertion sort: the last direction left the order almost right
            row, value, j = order[i], 0.0, i
            for axis in range(d):
                value += w[axis] * x[row, axis]
            while j and along[j - 1] > value:
                along[j], order[j], j = along[j - 1], order[j - 1], j - 1
            along[j], order[j] = value, row
        for i in range(n):
            above[i], below[i] = first_class[order[i]], not first_class[order[i]]
        for side, positive in ((1, above), (-1, below)):
            errors, cut = _best_cut(along, positive)
            if errors < fewest:
                fewest, a[0], a[1:] = errors, -side * cut, side * w
                if not along[0] < cut < along[-1]:  # all are of one class, and so are new points
                    a[0], a[1:] = side if cut < along[0] else -side, 0
    return a


@kernel
def _best_cut(values: Array, belongs_above: Array) -> tuple[int, float]:
    """The cut of sorted values that leaves the fewest on the wrong side, and how many."""
    n = len(values)
    change = best = at = 0
    for i in range(n):
        change += 2 * belongs_above[i] - 1
        if change < best and (i == n - 1 or values[i] < values[i + 1]):
            best, at = change, i + 1
    return (n - change) // 2 + best, (_value(values, at - 1) + _value(values, at)) / 2


@helper
def _value(values: Array, i: int) -> float:
    if 0 <= i < len(values):
        return values[i]
    return values[0] - 1 - abs(values[0]) if i < 0 else values[-1] + 1 + abs(values[-1])
