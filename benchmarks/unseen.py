"""Whole replicates again, in 15 cells drawn at random. SEED in the environment draws others."""

import os

import numpy as np

from benchmarks.replicates import C, G, H, T, table

SEED = 2038
MOST_NUMBERS = 2 * 10**7  # in a sample, and
MOST_PRODUCTS = 5 * 10**9  # in a brute-force search of it, so that a cell takes seconds


def cells(seed):
    """d, N and k are even in their logarithms. Half the cells have few queries."""
    rng = np.random.default_rng(seed)

    def between(low, high):
        return int(np.exp(rng.uniform(np.log(low), np.log(high + 1))))

    for i in range(15):
        d = between(1, 100)
        n = between(100, min(10**6, MOST_NUMBERS // d))
        k = between(1, min(300, n // 2)) - 1 | 1
        many = n if d <= 4 else min(n, MOST_PRODUCTS // (n * d))
        queries = between(10, 100) if rng.random() < 0.5 else many
        yield (G, C, H, T)[i % 4], d, n, queries, k, int(rng.integers(1, 3))


def main():
    table(list(cells(int(os.environ.get("SEED", SEED)))))
