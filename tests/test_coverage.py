"""95% intervals cover the true value, and are not much wider than the spread between seeds."""

import numpy as np
import pytest
from scipy import stats
from scipy.stats import multivariate_normal as normal

from montecarlo import theory_rows
from montecarlo.sweeps import sweep_rows
from montecarlo.sweeps.rows import INTERVALS
from tests.support import REFERENCE
from theory import InputError, Problem, load_problem


def made(name, classes, priors=None):
    return Problem.from_distributions(classes, priors, name)


RARE, SLIVER, POLES = (REFERENCE / f"{name}.toml" for name in ("rare-class", "sliver", "poles"))
CAUCHY = made("cauchy", [stats.cauchy(), stats.cauchy(2)])
TOUCHING = made("touching", [stats.uniform(), stats.uniform(1)])
RARE_NORMAL = made("rare-normal", [stats.norm(), stats.norm(9)], [0.99, 0.01])
RARE_INSIDE = made("rare-inside", [stats.norm(), stats.norm(1)], [0.999, 0.001])
NEEDLE = made("needle", [stats.norm(), stats.norm(0, 1e-4)])
ISLAND = made("island", [[(0.98, stats.norm()), (0.02, stats.norm(30))], stats.norm(12)])
STUDENT = made("student", [stats.t(3, [0, 0]), stats.t(3, [2, 0])])
TRIO = made("trio", [normal(np.eye(3)[i], np.roll([0.5, 1, 2], i)) for i in range(3)])
FEW = {"repeats": 10, "queries": 2000}

BOTH = [
    ("triangular", "knn", 10, {"k": 3}),
    ("gaussians", "knn", 100, {"k": 5}),
    ("gaussians", "knn", 10**4, {}),
    ("gaussians", "reject", 300, {"k": 9, "quorum": 8}),
    ("gaussians:shift=100", "knn", 10, {}),
    ("gaussians:shift=100", "knn", 22, {}),
    ("gaussians:shift=9.5", "knn", 100, {}),
    ("gaussians:shift=6", "reject", 1000, {"k": 5, "quorum": 4}),
    ("flat:posterior=0.6/0.4", "reject", 1000, {"k": 15}),
    ("flat:posterior=0.99/0.01", "knn", 1000, {"k": 9}),
    ("separable:d=1", "knn", 40, {}),
    (CAUCHY, "knn", 1000, {}),
    (TOUCHING, "knn", 400, {}),
    (POLES, "knn", 100, {}),
    (SLIVER, "knn", 10**4, {}),
    (RARE, "knn", 290, FEW),
    (RARE, "reject", 600, {"k": 3}),
    (RARE_NORMAL, "knn", 500, {"k": 3}),
    (RARE_INSIDE, "knn", 100, FEW),
    (NEEDLE, "knn", 1000, {}),
    (ISLAND, "knn", 400, {}),
]
DIRECT = [
    ("gaussians", "knn", 1000, {"k": 3, "versus": "knn:k=1"}),
    ("gaussians", "knn", 1000, {"k": 101, "versus": "bayes", **FEW}),
    ("gaussians:shift=7", "knn", 200, {"versus": "bayes"}),
    (RARE, "knn", 500, {"versus": "bayes"}),
    (RARE, "knn", 5, FEW),
    (RARE, "holdout", 1500, {"m": 2}),
    (RARE, "wilson", 600, {"k": 3, "versus": "knn"}),
    (RARE, "multiedit", 800, FEW),
    (RARE_NORMAL, "holdout", 1000, FEW),
    (RARE_NORMAL, "fisher", 500, {}),
    ("ripley", "edit-reject", 300, {"k": 5, "quorum": 4, **FEW}),
    ("fukunaga-ii", "fisher", 50, FEW),
    ("gaussians:shift=8,d=3", "mse", 40, {}),
]
LOCAL = [
    (CAUCHY, "knn", 10**9, {"k": 3}),
    (SLIVER, "knn", 10**6, {}),
    ("triangular", "knn", 10**5, {}),
    ("shared-interval", "knn", 1000, {}),
    ("gaussians:d=2", "knn", 10**6, {}),
    ("gaussians:d=4", "knn", 10**5, {"k": 27}),
    ("gaussians:d=3,shift=9", "knn", 10**8, {}),
    ("gaussians:d=20", "knn", 10**30, {}),
    ("gaussians:classes=10,shift=1", "knn", 10**4, {"k": 15, "se": 3e-3}),
    ("fukunaga-i4i", "reject", 10**6, {"k": 3}),
    ("ripley", "holdout", 10**4, {"ratio": "inf"}),
    ("ripley", "edit-reject", 10**6, {"k": 3, "ratio": "inf"}),
    (STUDENT, "knn", 10**6, {}),
    (TRIO, "knn", 10**12, {}),
    (made("uneven", [stats.norm(), stats.norm(2)], [0.75, 0.25]), "knn", 10**9, {"k": 10**7 + 1}),
    ("gaussians", "reject", 10**4, {"k": 500, "quorum": 400}),
    ("gaussians:classes=3", "knn", 2000, {"k": 101}),
    ("ripley", "knn", 10**7, {"k": 10**4}),
]
CELLS = [(*cell, "direct") for cell in BOTH + DIRECT] + [(*cell, "local") for cell in BOTH + LOCAL]


def exact_values(problem, rule, n, options):
    """Each measure by quadrature, where there is one."""
    if problem is POLES:  # where the finite theory takes minutes
        return {}
    own = {key: options[key] for key in ("k", "quorum") if key in options}
    try:
        (row,) = theory_rows(problem, rule, n=n, **own)
        versus = options.get("versus") and theory_rows(problem, options["versus"], n=n)[0]["error"]
    except InputError:
        return {}
    values = {"error": row["error"], "reject": row["reject"]}
    values |= {"difference": row["error"] - (versus or 0)}
    values |= {"accepted_error": row["error"] / (1 - (row["reject"] or 0))}
    return values | {"accuracy": row["accuracy"]}


def calibrated(problem, rule, n, options, engine, seeds):
    """By measure: how often the interval covers, how often one of a third the width would, the
    typical standard error, and the spread between seeds.

    Where quadrature is not accurate enough to judge by, the mean of all the seeds is the truth.
    """
    rows = [sweep_rows(problem, rule, n, engine=engine, seed=s, **options)[0] for s in range(seeds)]
    exact, found = exact_values(problem, rule, n, options) if n < 10**20 else {}, {}
    for measure in INTERVALS:
        columns = [[row[measure + part] for part in ("", "_se", "_low", "_high")] for row in rows]
        if not (columns := [each for each in columns if each[0] is not None]):
            continue
        value, se, low, high = np.array(columns).T
        scale = 1 - exact["reject"] if exact and measure == "accepted_error" else 1
        sharp = exact and exact["accuracy"] / scale < np.median(se) / 3
        truth = exact[measure] if sharp else value.mean()
        misses = abs(value - truth) / np.maximum(high - value, value - low).clip(1e-15)
        found[measure] = np.mean(misses <= 1), np.mean(misses <= 1 / 3), np.median(se), value.std()
    return found


@pytest.mark.parametrize(
    "cell",
    [
        ("triangular", "knn", 10, {"k": 3, "repeats": 30, "queries": 30}, "direct"),
        ("triangular", "knn", 10, {"k": 3, "repeats": 30, "queries": 30}, "local"),
        (RARE, "knn", 290, {"repeats": 10, "queries": 200, "versus": "bayes"}, "direct"),
        ("gaussians:d=4", "knn", 10**5, {"k": 3, "repeats": 2, "queries": 500}, "local"),
    ],
)
def test_coverage_briefly(cell):
    for full, narrowed, se, spread in calibrated(*cell, 200).values():
        assert full > 0.95 - 3 * np.sqrt(0.95 * 0.05 / 200) > narrowed
        assert se < 2 * spread


def test_the_error_among_very_few_accepted_queries():
    cell = "flat:posterior=0.6/0.4", "reject", 1000, {"k": 15}, "direct"
    full, _, se, spread = calibrated(*cell, 200)["accepted_error"]
    assert full > 0.92
    assert 1 / 3 < se / spread < 3


@pytest.mark.calibration
@pytest.mark.parametrize("engine", ["direct", "local"])
def test_coverage(engine):
    shares, ratios = [], []
    for cell in (cell for cell in CELLS if cell[-1] == engine):
        problem = load_problem(cell[0])
        for measure, (full, _, se, spread) in calibrated(*cell, 400).items():
            shares.append(full)
            ratios.append(se / spread if problem.mixture.gaussian and se > 1e-7 else 0)
            print(problem.name, *cell[1:], measure, f"{full:.3f} se {se:.2g} spread {spread:.2g}")
    print(
        f"{engine}: {len(shares)} intervals, pooled {np.mean(shares):.3f}, least {min(shares):.3f};"
    )
    print(f"on Gaussian mixtures, se is at most {max(ratios):.2f} times the spread")
    assert np.mean(shares) >= 0.94
    assert min(shares) >= 0.92
    assert max(ratios) <= 5
