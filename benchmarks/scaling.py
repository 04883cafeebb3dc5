"""Every other feature at two sizes: ten times the work should take at most 25 times as long."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats

import montecarlo as mc
import theory
from benchmarks.timing import header, medians, row
from montecarlo.cli.drawing import save_drawing
from theory import Problem, load_problem


def mixture(components, d):
    rng = np.random.default_rng(0)
    parts = [
        (2 / components, stats.multivariate_normal(rng.normal(size=d), rng.uniform(0.2, 1)))
        for _ in range(components)
    ]
    return Problem.from_distributions([parts[::2], parts[1::2]])


def fitting(rule, problem):
    return lambda n: partial(rule.fit, *load_problem(problem).sample(n, 0))


def sweeping(problem, rule, n, engine="direct", **options):
    return partial(mc.sweep, problem, rule, n, engine=engine, repeats=2, queries=5000, **options)


def saved(folder, cells):
    path = Path(folder, f"{cells}.csv")
    mc.sweep(
        "gaussians",
        "knn",
        range(100, 100 + cells // 10),
        k=range(1, 11),
        repeats=2,
        queries=10,
        out=path,
    )
    return path


def drawn(folder, n):
    draw = partial(mc.plot, mc.read_results(saved(folder, n)))
    return partial(save_drawing, draw, Path(folder, "a.pdf"), None, None)


def main():
    with tempfile.TemporaryDirectory() as folder:
        features = {
            "integral on the line: components": (
                20,
                lambda j: partial(mixture(j, 1).expect, theory.bayes_error),
            ),
            "integral in the plane: components": (
                4,
                lambda j: partial(mixture(j, 2).expect, theory.bayes_error),
            ),
            "k-NN limit, 10 classes: k": (
                25,
                lambda k: partial(load_problem("gaussians:classes=10").expect, theory.knn_error, k),
            ),
            "k-NN limit, k = 9: classes": (
                4,
                lambda c: partial(
                    load_problem(f"gaussians:classes={c}").expect, theory.knn_error, 9
                ),
            ),
            "direct k-NN: classes": (
                10,
                lambda c: sweeping(f"gaussians:classes={c},d=3", "knn", 10**4),
            ),
            "direct k-NN, d = 3: k": (300, lambda k: sweeping("gaussians:d=3", "knn", 10**5, k=k)),
            "local k-NN, d = 3: k": (
                40,
                lambda k: sweeping("gaussians:d=3", "knn", 10**9, "local", k=k),
            ),
            "local k-NN: d": (5, lambda d: sweeping(f"gaussians:d={d}", "knn", 10**9, "local")),
            "Wilson, d = 3: N": (30_000, fitting(mc.Wilson(5, 3), "gaussians:d=3")),
            "holdout, d = 3: N": (30_000, fitting(mc.Holdout(5, 3), "gaussians:d=3")),
            "multiedit to the end: N": (30_000, fitting(mc.Multiedit(None), "ten-centres")),
            "edit-reject: N": (30_000, fitting(mc.EditReject(9, 7), "ten-centres")),
            "condense, d = 3: N": (30_000, fitting(mc.Condense(0), "gaussians:d=3")),
            "Fisher, d = 20: N": (30_000, fitting(mc.Fisher(), "twonorm")),
            "least squares, d = 20: N": (30_000, fitting(mc.LeastSquares(), "twonorm")),
            "perceptron, 100 passes: N": (3000, fitting(mc.Perceptron(100), "twonorm")),
            "fewest errors on the line: N": (30_000, fitting(mc.FewestErrors(), "gaussians")),
            "fewest errors, heuristic: N": (3000, fitting(mc.FewestErrors(), "fukunaga-ilambda")),
            "reading results: rows": (1000, lambda n: partial(mc.read_results, saved(folder, n))),
            "a figure: rows": (1000, lambda n: drawn(folder, n)),
        }
        header("feature: what grows", "from", "seconds", "at ten times", "ratio")
        for name, (size, prepare) in features.items():
            small, large = medians({s: prepare(s) for s in (size, 10 * size)}, 1).values()
            row(name, f"{size:,}", small, large, large / small)
