"""Tables whose Bayes error is known, and the two older brackets that ours is set beside."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special, stats
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import KDTree

from theory import cover_hart_inverse, load_problem

SIX = (
    "ripley", "gaussians:d=4", "fukunaga-ii", "fukunaga-i4i", "ten-centres",
    "gaussians:classes=5,d=2",
)  # fmt: skip


class Known(NamedTuple):
    name: str
    sample: object  # (n, rng) to (x, y)
    bayes: float


def built_in(name):
    problem = load_problem(name)
    return Known(name, problem.sample, problem.bayes.value)


def random_table(seed):
    """Up to 10 classes with unequal priors, and 50 columns: informative ones with light, heavy or
    skewed tails, categories, and idle ones. Its Bayes error is good to about 5e-4."""
    rng = np.random.default_rng([17, seed])
    classes, d = int(rng.choice([2, 2, 3, 4, 6, 10])), int(rng.choice([1, 2, 3, 5, 8, 15]))
    kinds, idle = int(rng.choice([0, 0, 1, 3])), int(rng.choice([0, 0, 3, 10, 32]))
    parts, tails = int(rng.choice([1, 1, 2, 3])), ("normal", "heavy", "skewed")[seed % 3]
    law = {"normal": stats.norm(), "heavy": stats.t(2), "skewed": stats.gumbel_r()}[tails]
    weights = np.repeat(rng.dirichlet(np.full(classes, 3)), parts) / parts
    centres = rng.normal(0, rng.uniform(1.5, 3.5) / d**0.5, (len(weights), d))
    scales = np.exp(rng.normal(0, 0.25, centres.shape))
    levels = [rng.dirichlet(np.ones(rng.integers(2, 13)), len(weights)) for _ in range(kinds)]
    mixing = np.eye(d) + rng.integers(2) * rng.normal(0, 0.5 / d**0.5, (d, d))

    def draw(n, rng):
        which = rng.choice(len(weights), n, p=weights)
        x = centres[which] + scales[which] * law.rvs((n, d), random_state=rng)
        codes = [np.sum(each[which].cumsum(1) < rng.random((n, 1)), axis=1) for each in levels]
        return x, codes, which // parts

    def sample(n, rng):
        x, codes, y = draw(n, rng)
        table = pd.DataFrame(np.c_[x @ mixing, rng.exponential(100, (n, idle))])
        return table.assign(
            **{f"kind {i}": [f"v{c}" for c in own] for i, own in enumerate(codes)}
        ), y

    x, codes, _ = draw(100_000, rng)
    with np.errstate(over="ignore"):
        logs = [law.logpdf((x - c) / s).sum(1) for c, s in zip(centres, scales, strict=True)]
    logs = np.transpose(logs) + np.log(weights / scales.prod(axis=1))
    logs += sum(np.log(each.T[own]) for each, own in zip(levels, codes, strict=True))
    eta = special.softmax(logs, axis=1).reshape(len(x), classes, parts).sum(axis=2)
    name = f"{seed} {tails}: c={classes}, d={d}+{kinds}+{idle}"
    return Known(name, sample, float(np.mean(1 - eta.max(axis=1))))


def chequerboard(squares, d=2, noise=0.0):
    """With two squares a side, it is parity."""

    def sample(n, rng):
        x = rng.random((n, d))
        return x, ((x * squares).astype(int).sum(axis=1) + (rng.random(n) < noise)) % 2

    return Known(f"{squares}^{d} squares, noise {noise}", sample, noise)


def older_brackets(x, y):
    """Cover and Hart's inverse, at the leave-one-out error of 1-NN; and Henze and Penrose's, which
    is the same at the share of a spanning tree's edges that join two classes."""
    x = pd.get_dummies(pd.DataFrame(x)).to_numpy(float)
    x, n, classes = (x - x.mean(axis=0)) / x.std(axis=0), len(x), len(set(y))
    distances, rows = (found[:, 1:] for found in KDTree(x).query(x, 11))
    edges = np.arange(n).repeat(10), rows.ravel()
    tree = minimum_spanning_tree(sparse.csr_array((distances.ravel(), edges), (n, n))).tocoo()
    for unlike in (y != y[rows[:, 0]], y[tree.row] != y[tree.col]):
        low, high = stats.binomtest(int(unlike.sum()), len(unlike)).proportion_ci()
        yield float(cover_hart_inverse(min(low, 1 - 1 / classes), classes)), high
