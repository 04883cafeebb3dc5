"""The usual loop (draw, index, query, vote, count errors) on each peer library."""

from functools import cache, partial
from typing import NamedTuple

import faiss
import numpy as np
import pynanoflann
from pykdtree.kdtree import KDTree
from scipy import stats
from scipy.spatial import cKDTree
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import ThreadpoolController

from theory import Problem, load_problem


def _sklearn(x, setting, threads):
    algorithm, leaf = ("brute", 30) if setting == "brute" else ("kd_tree", setting)
    index = NearestNeighbors(algorithm=algorithm, leaf_size=leaf, n_jobs=threads).fit(x)
    return lambda q, k: index.kneighbors(q, k, return_distance=False)


def _scipy(x, leaf, threads):
    index = cKDTree(x, leaf, balanced_tree=False, compact_nodes=False)
    return lambda q, k: index.query(q, k, workers=threads)[1]


def _pykdtree(x, leaf, threads):
    index = KDTree(x, leaf)
    return lambda q, k: index.query(q, k, sqr_dists=True)[1]


def _nanoflann(x, leaf, threads):
    index = pynanoflann.KDTree(leaf_size=leaf)
    index.fit(x)
    return lambda q, k: index.kneighbors(q, k, n_jobs=threads)[1]


def _faiss(x, setting, threads):
    index = faiss.IndexFlatL2(x.shape[1])
    index.add(x.astype(np.float32))
    return lambda q, k: index.search(q.astype(np.float32), k)[1]


LIBRARIES = {
    "scikit-learn": (_sklearn, (30, "brute")),
    "cKDTree": (_scipy, (16, 64)),
    "pykdtree": (_pykdtree, (16, 64)),
    "pynanoflann": (_nanoflann, (16, 64)),
    "FAISS": (_faiss, ("flat",)),
}
EXACT = [name for name in LIBRARIES if name != "FAISS"]


class Peer(NamedTuple):
    library: str
    setting: object
    threads: int = 1

    def index(self, x):
        return LIBRARIES[self.library][0](x, self.setting, self.threads)

    def limits(self):
        return _controller().limit(limits=self.threads)


_controller = cache(ThreadpoolController)


@cache
def _centres(d):
    return 3 * np.random.default_rng(d).standard_normal((10, d))


def draw(kind, d, n, rng):
    """A sample in plain NumPy, as a user of a peer would write it."""
    if kind == "tied":  # ratings from 0 to 3
        x = rng.integers(4, size=(n, d), dtype=np.int8).astype(float)
        return x, (rng.random(n) < _rated(x)[:, 1]).astype(int)
    if kind == "clustered":
        cluster = rng.integers(10, size=n)
        return rng.standard_normal((n, d)) + _centres(d)[cluster], cluster % 2
    x = rng.standard_normal((n, d)) if kind == "Gaussian" else rng.standard_t(2, (n, d))
    y = rng.integers(2, size=n)
    x[:, 0] += 2 * y
    return x, y


def _rated(x):
    return np.c_[0.8 - 0.2 * x[:, 0], 0.2 + 0.2 * x[:, 0]]


@cache
def problem(kind, d):
    """The same distribution as `draw`, for us."""
    if kind == "tied":
        return Problem.from_sampler(partial(draw, kind, d), _rated)
    if kind == "Gaussian":
        return load_problem(f"gaussians:d={d}")
    if kind == "clustered":
        parts = [(0.2, stats.multivariate_normal(centre)) for centre in _centres(d)]
        return Problem.from_distributions([parts[::2], parts[1::2]])
    return Problem.from_distributions([stats.t(2, np.r_[s, np.zeros(d - 1)]) for s in (0, 2)])


def classify(search, y, queries, k):
    found = search(queries, k).reshape(len(queries), k)
    return 2 * y[found].sum(axis=1) > k


def loop(peer, kind, d, n, queries, k, repeats, seed=0):
    """Each replicate's error rate."""
    rng, errors = np.random.default_rng(seed), []
    with peer.limits():
        for _ in range(repeats):
            (x, y), (q, truth) = draw(kind, d, n, rng), draw(kind, d, queries, rng)
            errors.append(np.mean(classify(peer.index(x), y, q, k) != truth))
    return errors
