"""95% intervals cover the exact value, though each run chooses for itself when to stop."""

import numpy as np
import pytest
from scipy import stats

from montecarlo import theory_rows
from montecarlo.sweeps import sweep_rows
from theory import Problem

CAUCHY = Problem.from_distributions([stats.cauchy(), stats.cauchy(2)], name="cauchy")
TOUCHING = Problem.from_distributions([stats.uniform(), stats.uniform(1)], name="touching")
SMALL = [("triangular", 10, 1), ("triangular", 10, 3), ("gaussians", 10, 1), ("gaussians", 100, 5)]
SMALL += [(CAUCHY, 1000, 1), ("gaussians", 10**4, 1), ("gaussians:shift=100", 10, 1)]
LARGE = [
    (CAUCHY, 10**6, 1),
    (CAUCHY, 10**9, 3),
    ("triangular", 10**5, 1),
    ("gaussians:d=2", 10**6, 1),
]
LARGE += [("fukunaga-ii", 10**6, 1), ("shared-interval", 1000, 1), (TOUCHING, 400, 1)]


def covered(problem, n, k, runs, **work):
    """How often the interval covers, and how often one of a third the width would."""
    (exact,) = theory_rows(problem, "knn", n=n, k=k)
    rows = [sweep_rows(problem, "knn", n, k=k, seed=seed, **work)[0] for seed in range(runs)]
    misses = np.array(
        [abs(r["error"] - exact["error"]) / (r["error_high"] - r["error"]) for r in rows]
    )
    return np.mean(misses <= 1), np.mean(misses <= 1 / 3)


@pytest.mark.parametrize("engine", ["direct", "local"])
def test_coverage_briefly(engine):
    full, narrowed = covered("triangular", 10, 3, 300, engine=engine, repeats=30, queries=30)
    assert abs(full - 0.95) < 4 * np.sqrt(0.95 * 0.05 / 300) < 0.95 - narrowed


@pytest.mark.calibration
@pytest.mark.parametrize(("engine", "cells"), [("direct", SMALL), ("local", SMALL + LARGE)])
def test_coverage(engine, cells):
    shares = [covered(*cell, 1000, engine=engine)[0] for cell in cells]
    print(f"\n{engine}: pooled {np.mean(shares):.3f}, by cell {np.round(shares, 3)}")
    assert np.mean(shares) >= 0.93
    assert min(shares) >= 0.91
