"""Plain second versions of procedures whose results have no formula. They share no code with the
rules, so a rule that does something else cannot agree with them."""

import numpy as np

from montecarlo.claims.lab import Lab
from montecarlo.engines.cell import Scores
from montecarlo.engines.estimate import Estimate
from theory import Array

POINTS, SAMPLES = 20_000, 32  # of a block; with so many points, the line's two ends do not matter


def editing_on_a_line(lab: Lab, rule: str, r: float, se: float) -> Estimate:
    """The limit of one round of `wilson` or of equal-split `holdout`, with k = 1, where the rarer
    class has the posterior r everywhere."""

    def error(rng: np.random.Generator) -> float:
        x, rare = rng.standard_exponential(POINTS).cumsum(), rng.random(POINTS) < r
        if rule == "wilson":
            gaps = np.r_[np.inf, np.diff(x), np.inf]
            verdicts = np.where(gaps[:-1] < gaps[1:], np.roll(rare, 1), np.roll(rare, -1))
        else:
            judges = rng.random(POINTS) < 0.5
            borders = (x[judges][:-1] + x[judges][1:]) / 2
            verdicts = rare[judges][np.searchsorted(borders, x[~judges])]
            x, rare = x[~judges], rare[~judges]
        x, rare = x[verdicts == rare], rare[verdicts == rare]
        return np.average(np.where(rare[1:-1], 1 - r, r), weights=x[2:] - x[:-2])

    def block(_: int, rng: np.random.Generator) -> Scores:
        return {"error": np.array([error(rng) for _ in range(SAMPLES)])}

    return lab.bench.average(("on a line", rule, r), block, "error", lambda _: se)


def hart(x: Array, y: Array) -> list[int]:
    """Store each point in turn that the store misclassifies, until a pass stores none."""
    distances, store, size = np.linalg.norm(x[:, None] - x, axis=2), [0], 0
    while len(store) > size:
        size = len(store)
        for row in range(len(y)):
            if y[store[distances[row, store].argmin()]] != y[row]:
                store.append(row)
    return sorted(store)
