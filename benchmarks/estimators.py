"""`fit` and `predict` on a user's arrays, against each exact peer's index, query and vote."""

from functools import partial

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

import montecarlo as mc
from benchmarks import peers
from benchmarks.peers import EXACT
from benchmarks.replicates import C, G, H, pilot, queries_for
from benchmarks.timing import header, in_bursts, row
from montecarlo.language import power

CELLS = [
    (G, 1, 10**2, 1), (G, 30, 10**2, 3), (G, 2, 10**3, 15), (G, 20, 10**3, 3),
    (G, 2, 10**4, 1), (G, 3, 10**4, 3), (H, 3, 10**4, 1), (G, 1, 10**5, 1), (C, 2, 10**5, 1),
    (H, 3, 10**6, 5), (C, 6, 10**4, 31), (G, 8, 10**5, 1), (H, 12, 10**4, 3),
    (G, 30, 10**4, 1), (C, 50, 10**5, 15),
]  # fmt: skip


def ours(x, y, q, k):
    return mc.KNN(k, jobs=2).fit(x, y).predict(q)


def theirs(peer, x, y, q, k):
    with peer.limits():
        return peers.classify(peer.index(x), y, q, k)


def usual(peer, x, y, q, k):
    """scikit-learn's own estimator, with its best algorithm; small inputs are faster on one job."""
    algorithm = "brute" if peer.setting == "brute" else "kd_tree"
    jobs = 2 if len(x) >= 10**4 else 1
    return KNeighborsClassifier(k, algorithm=algorithm, n_jobs=jobs).fit(x, y).predict(q)


def main():
    header(
        "problem",
        "d",
        "N",
        "k",
        "ours, ms",
        "fastest exact peer",
        "its time ÷ ours",
        "scikit-learn's",
    )
    for kind, d, n, k in CELLS:
        rng, queries = np.random.default_rng(0), queries_for(d, n)
        arrays = *peers.draw(kind, d, n, rng), peers.draw(kind, d, queries, rng)[0], k
        best = pilot(kind, d, n, queries, k)
        leaders = [
            peer for _, peer in sorted((best[name] for name in EXACT), key=lambda b: b[0])[:2]
        ]
        ways = [peer._replace(threads=threads) for peer in leaders for threads in (1, 2)]
        contestants = {peer: partial(theirs, peer, *arrays) for peer in ways}
        contestants["usual"] = partial(usual, best["scikit-learn"][1], *arrays)
        times = in_bursts({"ours": partial(ours, *arrays)} | contestants, 2 if n > 10**4 else 7)
        fastest = min(ways, key=times.get)
        row(
            kind,
            d,
            power(n),
            k,
            1e3 * times["ours"],
            fastest.library,
            times[fastest] / times["ours"],
            times["usual"] / times["ours"],
        )
