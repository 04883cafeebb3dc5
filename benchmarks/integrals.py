"""The integrals that are hardest for their size."""

from functools import partial

import numpy as np
from scipy import stats

import montecarlo as mc
from benchmarks.timing import header, row, seconds
from theory import Problem


def scattered(spread, slanted=False):
    rng = np.random.default_rng(0)

    def component():
        root = spread * (np.eye(2) + slanted * rng.normal(0, 0.3, (2, 2)))
        return 0.01, stats.multivariate_normal(rng.normal(0, 2, 2), root @ root.T)

    return [[component() for _ in range(100)] for _ in range(2)]


def gammas(classes):
    return [stats.gamma([2 + i, 3, 4 - i / 2], scale=[1, 1 + i, 2]) for i in range(classes)]


CASES = {
    "poles in the plane": ([stats.beta([0.5, 0.5], 0.5), stats.uniform([0, 0])], "knn"),
    "the same, three classes": ([stats.beta([a, a], 0.5) for a in (0.3, 0.6, 2)], "knn"),
    "200 wide components in the plane": (scattered(1), "knn"),
    "200 narrow, slanted ones": (scattered(0.2, slanted=True), "knn"),
    "30 classes in a row, k = 101": ([stats.norm(2 * i) for i in range(30)], "knn:k=101"),
    "30 that overlap, k = 101": ([stats.norm(i / 4) for i in range(30)], "knn:k=101"),
    "Fisher's limit, three gamma coordinates": (gammas(2), "fisher"),
    "the same, three classes ": (gammas(3), "fisher"),
}


def main():
    header("limit, with the Bayes error", "seconds", "accuracy")
    for name, (classes, rule) in CASES.items():
        problem, found = Problem.from_distributions(classes), []
        taken = seconds(partial(_work_out, problem, rule, found))
        row(name.strip(), taken, f"{found[0]['accuracy']:.0e}")


def _work_out(problem, rule, found):
    found += mc.theory_rows(problem, rule)
