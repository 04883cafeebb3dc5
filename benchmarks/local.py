"""The local engine: time to a standard error of 1e-4, and the cost of a query as N grows.

The gain comes from the method, not from a faster search. The peer's time is extrapolated from a
short run, as if its queries were independent and two cores doubled its speed; both flatter it.
"""

from functools import partial

import montecarlo as mc
from benchmarks.peers import EXACT
from benchmarks.replicates import G, pilot
from benchmarks.timing import header, medians, row
from montecarlo.language import power
from theory.problems import BUILT_IN

SE = 1e-4

KS = (63, 100, 10**3, 10**6, 10**9)


def main():
    header("d", "N", "ours, ms", "fastest peer", "its time, s", "times faster")
    for d, n in ((d, n) for n in (10**4, 10**6) for d in (1, 2, 8)):
        best = pilot(G, d, n, n, 1)
        cost, peer = min((best[name] for name in EXACT), key=lambda b: b[0])
        sweep = partial(mc.sweep, f"gaussians:d={d}", "knn", n, se=SE, engine="local", jobs=2)
        (error,), ours = sweep()["error"], medians({"ours": sweep}, 21)["ours"]
        theirs = cost / 2 * error * (1 - error) / SE**2 / n
        row(d, power(n), 1e3 * ours, peer.library, theirs, theirs / ours)
    print()
    header("problem", "µs a query at N = 10⁴", "dearest decade to 10¹² ÷ that")
    for name in BUILT_IN:
        work = {"engine": "local", "repeats": 2, "queries": 5000, "jobs": 1}
        times = medians({e: partial(mc.sweep, name, "knn", 10**e, **work) for e in range(4, 13)})
        row(name, times[4] / 0.01, max(times[e] for e in range(5, 13)) / times[4])
    print()
    header("problem, N = 10¹²", *(f"µs at k = {power(k)}" for k in KS))
    for name in ("gaussians", "ripley", "fukunaga-ii"):
        sweep = partial(mc.sweep, name, "knn", 10**12, repeats=2, queries=10**4, jobs=1)
        row(name, *(50 * time for time in medians({k: partial(sweep, k=k) for k in KS}).values()))
