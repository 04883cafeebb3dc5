"""Wilson's editing against peers, and how editing and condensing grow with N."""

import subprocess
import sys
from functools import partial

import numpy as np
from imblearn.under_sampling import EditedNearestNeighbours

import montecarlo as mc
from benchmarks import peers
from benchmarks.peers import Peer
from benchmarks.timing import header, medians, row

K = 3
MEMORY = """
import resource, sys, montecarlo as mc, theory
getattr(mc, sys.argv[1])().fit(*theory.load_problem("gaussians:d=2").sample(10**7, 0))
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
"""


def by_imblearn(x, y):
    editor = EditedNearestNeighbours(
        sampling_strategy="all", n_neighbors=K, kind_sel="mode", n_jobs=2
    )
    editor.fit_resample(x, y)
    return np.sort(editor.sample_indices_)


def by_tree(peer, x, y):
    with peer.limits():
        others = peer.index(x)(x, K + 1)[:, 1:]
    return np.flatnonzero((2 * y[others].sum(axis=1) > K) == y)


def main():
    x, y = peers.draw("Gaussian", 2, 10**6, np.random.default_rng(0))
    contestants = {
        "ours": lambda: mc.Wilson(K, jobs=2).fit(x, y).survivors_,
        "imbalanced-learn": partial(by_imblearn, x, y),
    }
    for library in ("cKDTree", "pykdtree", "pynanoflann"):
        contestants[library] = partial(by_tree, Peer(library, 16, 2), x, y)
    assert len({edit().tobytes() for edit in contestants.values()}) == 1, "the survivors differ"
    times = medians(contestants)
    header("Wilson, k = 3, 10⁶ points, d = 2", "seconds", "÷ ours")
    for name, taken in times.items():
        row(name, taken, taken / times["ours"])
    print()
    header("rule, d = 2", "10⁵ points, s", "10⁶ points, s", "ratio", "peak GB at 10⁷")
    for rule in (mc.Wilson(), mc.Holdout(), mc.Multiedit(), mc.Condense(), mc.Condense(m=0)):
        small, large = medians(
            {n: partial(rule.fit, x[:n], y[:n]) for n in (10**5, 10**6)}
        ).values()
        name = type(rule).__name__
        script = MEMORY.replace("()", f"(m={rule.m})", 1)
        peak = float(subprocess.check_output([sys.executable, "-c", script, name]))
        row(f"{name}, m = {rule.m}", small, large, large / small, peak)
