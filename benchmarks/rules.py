"""Every quorum from one search, and the linear rules against scikit-learn's estimators."""

import logging
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Perceptron
from threadpoolctl import threadpool_limits

import montecarlo as mc
from benchmarks import peers
from benchmarks.timing import header, medians, row
from montecarlo.language import power

REPLICATES, N, D = 10_000, 200, 8


def fit_many(model, replicates):
    """Only draws and fits: the peer is not charged for scoring."""
    rng = np.random.default_rng()
    with threadpool_limits(1):
        for _ in range(replicates):
            model.fit(*peers.draw("Gaussian", D, N, rng))


def in_two(pool, model):
    list(pool.map(fit_many, [model] * 2, [REPLICATES // 2] * 2))


def main():
    logging.getLogger("montecarlo").setLevel(logging.ERROR)
    header("engine", "d", "N", "(25, 25) alone, s", "all 169 (k, quorum), s", "ratio")
    direct = [("direct", d, n) for d, n in ((1, 10**4), (2, 10**3), (8, 10**4))]
    for engine, d, n in [*direct, *(("local", d, 10**6) for d in (1, 2, 8))]:
        work = {"repeats": 2 * 10**6 // n // (1 + d // 4), "queries": n}
        work = work if engine == "direct" else {"repeats": 2, "queries": 10**5}
        sweep = partial(mc.sweep, f"gaussians:d={d}", "reject", n, engine=engine, **work)
        grid = partial(sweep, k=range(1, 26), quorum=range(1, 26))
        one, every = medians({"one": partial(sweep, k=25), "every": grid}).values()
        row(engine, d, power(n), one, every, every / one)
    print()
    header("10,000 replicates, N = 200, d = 8", "ours, s", "scikit-learn, s", "ratio")
    models = {"fisher": LinearDiscriminantAnalysis(solver="lsqr")}
    for passes in (20, 1000):
        models[f"perceptron:passes={passes}"] = Perceptron(max_iter=passes, tol=None, shuffle=False)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        for rule, model in models.items():
            ours = partial(
                mc.sweep, f"gaussians:d={D}", rule, N, repeats=REPLICATES, queries=1, jobs=2
            )
            us, them = medians({"ours": ours, "theirs": partial(in_two, pool, model)}, 1).values()
            row(rule, us, them, them / us)
