"""`fit` and `predict` with each distance and weighting, against each exact peer, on one core.

Only scikit-learn votes with weights. The others get that vote in NumPy, on their own search.
"""

from functools import partial

import numpy as np
import pynanoflann
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

import montecarlo as mc
from benchmarks import peers
from benchmarks.replicates import C, G, H
from benchmarks.timing import figure, header, medians, row, seconds
from montecarlo.rules.knn import KNN

SHAPES = [(G, 2, 50_000, 50_000), (H, 8, 20_000, 10_000), (G, 8, 20_000, 10_000),
          (C, 30, 10_000, 2000), (G, 30, 10_000, 2000)]  # fmt: skip
RULES = [
    *({"k": k, "metric": metric} for metric in ("manhattan", "chebyshev") for k in (1, 15)),
    {"k": 5, "weights": "5/4/3/2/1"},
    *({"k": 15, "weights": weights} for weights in ("distance", "samworth", "bagged")),
]
ORDERS = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}


def _sklearn(algorithm, x, q, k, metric):
    return NearestNeighbors(algorithm=algorithm, metric=metric).fit(x).kneighbors(q, k)


def _scipy(leaf, x, q, k, metric):
    return cKDTree(x, leaf, balanced_tree=False, compact_nodes=False).query(q, k, p=ORDERS[metric])


def _pykdtree(leaf, x, q, k, metric):
    return KDTree(x, leaf).query(q, k)


def _nanoflann(leaf, x, q, k, metric):
    index = pynanoflann.KDTree(leaf_size=leaf, metric=f"l{ORDERS[metric]}")
    index.fit(x)
    return index.kneighbors(q, k, n_jobs=1)


PEERS = [  # a name, a search, its settings and its distances
    ("scikit-learn", _sklearn, ("kd_tree", "brute"), list(ORDERS)),
    ("cKDTree", _scipy, (16, 64), list(ORDERS)),
    ("pykdtree", _pykdtree, (16, 64), ["euclidean"]),
    ("pynanoflann", _nanoflann, (16, 64), ["euclidean", "manhattan"]),
]


def ours(options, x, y, q):
    return mc.KNN(**options, jobs=1).fit(x, y).predict(q)


def theirs(search, vote, x, y, q):
    distances, rows = (found.reshape(len(q), -1) for found in search(x, q, vote.k, vote.metric))
    if vote.weights == "uniform":
        return 2 * y[rows].sum(axis=1) > vote.k
    if vote.by_rank:
        return 2 * y[rows] @ vote.rank_weights() > vote.rank_weights().sum()
    return np.sum((2 * y[rows] - 1) / distances, axis=1) > 0


def main():
    header("rule", *(f"{kind}, d = {d}" for kind, d, _, _ in SHAPES))
    for options in RULES:
        row(", ".join(map(str, options.values())), *(_ratio(options, *shape) for shape in SHAPES))


@threadpool_limits.wrap(1)
def _ratio(options, kind, d, n, queries):
    rng, vote = np.random.default_rng(0), KNN(**options).vote.on(d, n, None)
    arrays = *peers.draw(kind, d, n, rng), peers.draw(kind, d, queries, rng)[0]
    ways = [
        (name, partial(theirs, partial(search, setting), vote, *arrays))
        for name, search, settings, metrics in PEERS
        for setting in settings
        if vote.metric in metrics and (d > 2 or setting != "brute")
    ]
    name, fastest = min(ways, key=lambda way: seconds(way[1]))
    assert np.mean(fastest() != ours(options, *arrays)) < 1e-3, f"{name} disagrees"
    times = medians({"ours": partial(ours, options, *arrays), name: fastest})
    ratio = times[name] / times["ours"]
    return f"{figure(ratio)}{' **miss**' * (ratio < 2)} ({name})"
