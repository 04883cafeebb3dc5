"""The local engine: time to a standard error of 1e-4, and the cost of a query as N grows.

The gain comes from the method, not from a faster search. The peer's time is extrapolated from a
short run: as if every query were independent, which flatters it.
"""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import montecarlo as mc
from benchmarks import peers
from benchmarks.peers import EXACT
from benchmarks.replicates import G, in_processes, pilot
from benchmarks.timing import header, medians, row, seconds
from montecarlo.language import power
from theory.problems import BUILT_IN

SE = 1e-4


def main():
    header("d", "N", "ours, ms", "fastest peer", "its time, s", "times faster")
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        for d, n in ((d, n) for n in (10**4, 10**6) for d in (1, 2, 8)):
            best = pilot(G, d, n, n, 1)
            cost, peer = min((best[name] for name in EXACT), key=lambda b: b[0])
            repeats, errors = 2 * int(1 + 1 / cost), []
            ways = [
                partial(in_processes, pool, peer, G, d, n, n, 1, repeats=repeats),
                partial(peers.loop, peer._replace(threads=2), G, d, n, n, 1, repeats),
            ]
            in_processes(pool, peer, G, 1, 10**5, 10**5, 1, repeats=4)
            taken = min(seconds(lambda: errors.append(np.mean(way()))) for way in ways)  # noqa: B023
            theirs = taken * errors[0] * (1 - errors[0]) / SE**2 / (repeats * n)
            sweep = partial(mc.sweep, f"gaussians:d={d}", "knn", n, se=SE, engine="local", jobs=2)
            ours = medians({"ours": sweep}, 21)["ours"]
            row(d, power(n), 1e3 * ours, peer.library, theirs, theirs / ours)
    print()
    header("problem", "µs a query at N = 10⁴", "dearest decade to 10¹² ÷ that")
    for name in BUILT_IN:
        work = {"engine": "local", "repeats": 2, "queries": 10_000, "jobs": 1}
        times = medians({e: partial(mc.sweep, name, "knn", 10**e, **work) for e in range(4, 13)})
        row(name, times[4] / 0.02, max(times[e] for e in range(5, 13)) / times[4])
