"""Whole replicates on the direct engine, against the same loop on each peer at its best.

A pilot on one sample checks each peer's answers and finds its best setting. On two cores a peer
uses its own threads or a process for each replicate, whichever is faster. A peer whose pilot is
slow, and well behind the best, is not run in full: its figure is the pilot's, marked ~.
"""

import multiprocessing
import os
import statistics
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import montecarlo as mc
from benchmarks import peers
from benchmarks.peers import EXACT, LIBRARIES, Peer
from benchmarks.timing import figure, header, interleaved, row, seconds
from montecarlo.language import power

G, C, H, T = "Gaussian", "clustered", "heavy-tailed", "tied"
CELLS = [  # problem, d, N, k, cores
    (G, 1, 10**2, 1, 1), (C, 1, 10**2, 15, 2), (H, 1, 10**3, 101, 1), (H, 1, 10**4, 1, 2),
    (G, 1, 10**5, 1, 2), (C, 1, 10**5, 101, 2), (G, 1, 10**6, 15, 1),
    (G, 2, 10**2, 15, 1), (H, 2, 10**2, 1, 2), (C, 2, 10**3, 1, 1), (G, 2, 10**4, 101, 2),
    (G, 2, 10**5, 1, 2), (H, 2, 10**5, 15, 1), (C, 2, 10**6, 1, 2),
    (C, 4, 10**2, 1, 1), (G, 4, 10**3, 15, 2), (H, 4, 10**4, 1, 1), (C, 4, 10**4, 101, 1),
    (C, 4, 10**5, 15, 2), (G, 4, 10**6, 1, 2),
    (G, 8, 10**2, 15, 2), (G, 8, 10**3, 1, 1), (H, 8, 10**3, 101, 2), (C, 8, 10**4, 15, 1),
    (G, 8, 10**5, 1, 2), (H, 8, 10**5, 15, 2), (C, 8, 10**6, 101, 2),
    (H, 20, 10**2, 1, 1), (C, 20, 10**3, 15, 2), (G, 20, 10**3, 101, 1), (G, 20, 10**4, 1, 2),
    (H, 20, 10**4, 15, 1), (C, 20, 10**5, 1, 1), (G, 20, 10**6, 15, 2),
    (G, 50, 10**2, 15, 1), (H, 50, 10**3, 1, 2), (G, 50, 10**4, 1, 1), (C, 50, 10**4, 101, 2),
    (G, 50, 10**5, 15, 2), (H, 50, 10**5, 101, 1),
]  # fmt: skip


def queries_for(d, n):
    """As many as there are points, unless the best peer would then take many seconds."""
    return n if d <= 4 or n <= 10**4 else 20_000 if d == 8 else 2000


def pilot(kind, d, n, queries, k):
    """Each library's best setting, with its projected seconds for a replicate on one core."""
    rng, best = np.random.default_rng(1), {}
    (x, y), (q, _) = peers.draw(kind, d, n, rng), peers.draw(kind, d, queries, rng)
    drawing = seconds(lambda: [peers.draw(kind, d, size, rng) for size in (n, queries)])
    ours = mc.KNN(k).fit(x, y).kneighbors(q[: 200 if n * d < 10**6 else 24])[0][:, -1]
    for library, (_, settings) in LIBRARIES.items():
        for peer in (Peer(library, setting) for setting in settings):
            cost = min(_projected(peer, x, y, q, k, ours) for _ in range(3 if n < 10**4 else 1))
            if library not in best or drawing + cost < best[library][0]:
                best[library] = drawing + cost, peer
    return best


def _projected(peer, x, y, q, k, ours):
    """The time to index, and to answer all queries at the pace of a tenth of a second's worth."""
    made, some = [], len(ours)
    with peer.limits():
        building = seconds(lambda: made.append(peer.index(x)))
        asking = seconds(lambda: peers.classify(made[0], y, q[:some], k))
        while asking < 0.1 and some < len(q):
            some = min(4 * some, len(q))
            asking = seconds(partial(peers.classify, made[0], y, q[:some], k))
        last = made[0](q[: len(ours)], k).reshape(len(ours), k)[:, -1]
    theirs = np.linalg.norm(x[last] - q[: len(ours)], axis=1)  # among ties the rows may differ
    assert peer.library not in EXACT or np.allclose(theirs, ours, 1e-6), f"{peer} disagrees"
    return building + asking * len(q) / some


def in_processes(pool, peer, *cell, repeats):
    return list(pool.map(partial(peers.loop, peer, *cell, repeats // 2), (0, 1)))


def compare(pool, kind, d, n, queries, k, cores):
    """Our seconds for a replicate, and each library's time as a multiple of ours."""
    best = pilot(kind, d, n, queries, k)
    fastest = min(best[library][0] for library in EXACT)
    repeats, cell = 2 * int(1 + 0.1 * cores / fastest), (kind, d, n, queries, k)
    work = {"repeats": repeats, "queries": queries, "engine": "direct", "jobs": cores}
    contestants, counts = (
        {"ours": partial(mc.sweep, peers.problem(kind, d), "knn", n, k=k, **work)},
        {},
    )
    contestants["ours"]()
    for library, (cost, peer) in best.items():
        if cost > 1.5 * fastest and cost > 0.1:
            continue
        counts[library] = count = min(repeats, 2 * int(1 + 0.1 * cores / cost))
        ways = [partial(peers.loop, peer._replace(threads=cores), *cell, count)]
        if cores == 2:
            ways.append(partial(in_processes, pool, peer, *cell, repeats=count))
        contestants[library] = min(ways, key=seconds) if cores == 2 else ways[0]
    times = interleaved(contestants)
    ours = np.array(times.pop("ours")) / repeats
    ratios = {library: cost / cores / np.median(ours) for library, (cost, _) in best.items()}
    ratios |= {
        name: float(np.median(np.array(t) / counts[name] / ours)) for name, t in times.items()
    }
    return float(np.median(ours)), ratios, times.keys()


def main():
    table([(kind, d, n, queries_for(d, n), k, cores) for kind, d, n, k, cores in CELLS])


def table(cells):
    if chosen := os.environ.get("CELLS"):  # such as 0,7,8
        cells = [cells[int(i)] for i in chosen.split(",")]
    header("problem", "d", "N", "queries", "k", "cores", "ours, ms", *LIBRARIES, "least, exact")
    against_sklearn, least = [], []
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        in_processes(pool, Peer("pykdtree", 16), G, 1, 10**5, 10**5, 1, repeats=20)
        for kind, d, n, queries, k, cores in cells:
            ours, ratios, timed = compare(pool, kind, d, n, queries, k, cores)
            against_sklearn.append(ratios["scikit-learn"])
            least.append(min(ratios[library] for library in EXACT))
            shown = ["~" * (name not in timed) + figure(ratio) for name, ratio in ratios.items()]
            verdict = figure(least[-1]) + (" **miss**" if least[-1] < 2 else "")
            row(kind, d, power(n), power(queries), k, cores, 1e3 * ours, *shown, verdict)
    print(
        f"\nGeometric mean against scikit-learn: {statistics.geometric_mean(against_sklearn):.1f}."
    )
    print(f"Against the fastest exact peer: {statistics.geometric_mean(least):.1f}.")
