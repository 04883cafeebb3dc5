import numpy as np
import pytest
from scipy import optimize, stats

import theory
from montecarlo import best_reject_rule, theory_rows
from tests import naive
from tests.support import name_of, reference_values
from theory import InputError, Problem, load_problem
from theory.linear import exact_error, margin, signed
from theory.nearest import triangular_nn_error, two_class_error
from theory.votes import majority

RNG = np.random.default_rng(0)


def quick(row):
    """Each finite value in 8 dimensions takes seconds, so most are left to the calibration."""
    slow = row["n"] and row["problem"].startswith("fukunaga")
    return not slow or (row["problem"], row["n"]) in [
        ("fukunaga-ii", 10**12),
        ("fukunaga-i4i", 100),
    ]


@pytest.mark.parametrize(
    "row",
    [
        pytest.param(row, marks=() if quick(row) else pytest.mark.calibration, id=name_of(row))
        for row in reference_values(lambda row: row["how"] != "simulation")
    ],
)
def test_reference_values(row):
    (found,) = theory_rows(row["path"], row["rule"], n=row["n"], **row["options"])
    for rate, value in row["rates"].items():
        assert found[rate] == pytest.approx(value, abs=float(row["uncertainty"]))


@pytest.mark.parametrize(
    ("classes", "k"), [(2, 4), (2, 7), (3, 3), (3, 12), (4, 8), (6, 6), (10, 4)]
)
def test_the_vote_against_enumeration(classes, k):
    for eta in [
        *RNG.dirichlet(np.ones(classes), 2),
        np.full(classes, 1 / classes),
        np.eye(classes)[0],
    ]:
        np.testing.assert_allclose(majority(eta, k), naive.majority(eta, k), atol=1e-12)


def test_ten_classes_at_large_k():
    eta = RNG.dirichlet(np.full(10, 3))
    counts = RNG.multinomial(25, eta, 200_000)
    errors = 1 - eta[np.argmax(counts + RNG.random(counts.shape), axis=1)]
    assert abs(theory.knn_error(eta, 25) - errors.mean()) < 4 * stats.sem(errors)
    assert majority(eta, 201).sum() == pytest.approx(1, abs=1e-10)


def test_extremes_stay_finite():
    assert theory.knn_error([0.8, 0.2], 2001) == pytest.approx(0.2)
    assert theory.knn_error([1e-300, 1], 1) == pytest.approx(2e-300, rel=1e-9, abs=0)
    assert theory.knn_error([1e-300, 0, 1], 9) == pytest.approx(1e-300, rel=1e-9, abs=0)
    assert theory.bayes_error([1e-300, 1]) == 1e-300
    assert theory.knn_error([[0.8, 0.2], [0.2, 0.8]], 2) == pytest.approx([0.32, 0.32])


@pytest.mark.parametrize("classes", [2, 3, 10])
def test_cover_hart_and_its_inverse(classes):
    eta = RNG.dirichlet(np.full(classes, 0.5), 1000)
    r, nn = theory.bayes_error(eta), theory.nn_error(eta)
    assert (r <= nn + 1e-15).all()
    assert (nn <= theory.cover_hart(r, classes) + 1e-15).all()
    np.testing.assert_allclose(
        theory.cover_hart_inverse(theory.cover_hart(r, classes), classes), r, atol=1e-9
    )


@pytest.mark.parametrize("k", [1, 3, 9, 101, 2001])
def test_c_k_is_the_least_concave_majorant(k):
    r = np.linspace(1e-6, 0.5, 50_001)
    bound, error = theory.knn_bound(r, k), two_class_error(r, k)
    assert (np.diff(bound, 2) < 1e-12).all()
    assert (error <= bound + 1e-12).all()
    assert bound[0] / r[0] == pytest.approx(np.max(error / r), rel=1e-6)
    assert (bound <= theory.root_k_bound(r, k)).all()


@pytest.mark.parametrize("n", [1, 2, 3, 100, 10**6, 10**12])
def test_the_triangular_problem_at_finite_n(n):
    found = theory.finite_knn_error(load_problem("triangular"), n)
    assert abs(found.value - triangular_nn_error(n)) <= found.accuracy < 1e-8


def test_editing_formulas():
    eta = RNG.dirichlet(np.ones(4), 50)
    powers = eta**8 / np.sum(eta**8, axis=1, keepdims=True)
    np.testing.assert_allclose(theory.edited_posterior(eta, 1, 3), powers)
    np.testing.assert_allclose(theory.edited_error(eta, 3, 0), theory.nn_error(eta))
    for k in (1, 3):
        np.testing.assert_allclose(theory.edited_error(eta, k, 60), theory.bayes_error(eta))
    assert theory.edited_posterior([0.4, 0.4, 0.2], 5, 60) == pytest.approx([0.5, 0.5, 0])
    assert theory.worst_edited_ratio() == pytest.approx((1 + 2**0.5) / 2)


def test_chows_curve_randomises_on_an_atom():
    curve = theory.ChowCurve(load_problem("flat:posterior=0.75/0.25"))
    assert curve.error([0, 0.4, 1]) == pytest.approx([0.25, 0.15, 0], abs=1e-7)


def test_chows_curve_on_the_triangular_problem():
    """r is uniform on [0, ½], so rejecting a share R leaves the error (1 − R)²/4."""
    problem = load_problem("triangular")
    assert theory.chow_point(problem, 0.499).value == pytest.approx([0.499**2, 0.002], abs=1e-9)
    assert theory.ChowCurve(problem).reject(0.01) == pytest.approx(0.8, abs=1e-4)


@pytest.mark.parametrize("n", [None, 20])
def test_choosing_a_reject_rule(n):
    rows = theory_rows("triangular", "reject", n=n, k=range(1, 6), quorum=range(1, 6))
    best = best_reject_rule("triangular", error=0.1, k=range(1, 6), n=n)
    assert best["reject"] == min(row["reject"] for row in rows if row["error"] <= 0.1)
    assert best["chow_reject"] == pytest.approx(1 - 0.4**0.5, abs=1e-4)
    best = best_reject_rule("triangular", cost=0.3, k=range(1, 6), n=n)
    assert best["risk"] == pytest.approx(min(row["error"] + 0.3 * row["reject"] for row in rows))
    assert best["chow_risk"] == pytest.approx(0.3 - 0.3**2)
    with pytest.raises(InputError, match="errs so little"):
        best_reject_rule("triangular", error=0.001, k=3)


@pytest.mark.parametrize("name", ["ripley", "triangular", "fukunaga-ilambda", "triangular:d=2"])
def test_a_linear_rules_error_against_sampling(name):
    problem = load_problem(name)
    a, (x, y) = RNG.normal(size=problem.dim + 1) * 0.5, problem.sample(200_000, 0)
    wrong = signed(x, y) @ a <= 0
    assert abs(theory.linear_error(problem, a).value - wrong.mean()) < 4 * stats.sem(wrong)


@pytest.mark.parametrize("seed", range(4))
def test_no_search_beats_the_best_linear_rule(seed):
    rng = np.random.default_rng(seed)
    classes = [
        stats.multivariate_normal(seed * rng.normal(size=3) / 2, r @ r.T)
        for r in rng.normal(size=(2, 3, 3))
    ]
    problem = Problem.from_distributions(classes, [0.35, 0.65])
    searched = (
        optimize.minimize(lambda a: exact_error(problem, a), a).fun
        for a in rng.normal(size=(15, 4))
    )
    assert exact_error(problem, theory.best_linear(problem)) <= min(searched) + 1e-8


def test_the_margin():
    points = signed(np.array([[10.0], [11.0]]), np.array([0, 1]))
    assert margin(points) == pytest.approx(1 / np.hypot(21, 2))
    xor = signed(np.array([(0, 0), (1, 1), (0, 1), (1, 0.0)]), np.array([0, 0, 1, 1]))
    assert theory.perceptron_bound(xor) == np.inf


@pytest.mark.parametrize(
    ("problem", "rule", "options", "offer"),
    [
        ("gaussians", "wilson", {}, "ratio inf"),
        ("gaussians", "holdout", {"ratio": 4}, "ratio inf"),
        ("ripley", "knn", {"n": 100}, "on the line or two spherical"),
        ("gaussians", "perceptron", {}, "a sweep simulates"),
        (Problem.from_distributions([stats.cauchy(), stats.cauchy(1)]), "fisher", {}, "variance"),
    ],
)
def test_theory_refuses_what_it_does_not_have(problem, rule, options, offer):
    with pytest.raises(InputError, match=offer):
        theory_rows(problem, rule, **options)


@pytest.mark.parametrize(
    "call",
    [
        lambda: theory.knn_error([0.8, 0.2], 0),
        lambda: theory.knn_error([0.8, 0.8], 3),
        lambda: theory.nn_error([0.1, 0.2, 0.3]),
        lambda: theory.bayes_error(0.2),
        lambda: theory.cover_hart(0.7, 2),
    ],
)
def test_nonsense_is_refused(call):
    with pytest.raises(InputError):
        call()


def test_disjoint_classes_err_only_when_a_sample_lacks_one():
    found = theory.finite_knn_error(load_problem("separable:d=1,margin=2"), 10)
    assert abs(found.value - 2.0**-10) <= found.accuracy < 1e-8


@pytest.mark.parametrize("n", [10**20, 10**100])
def test_the_finite_theory_at_huge_n(n):
    problem = theory.load_problem("gaussians")
    found, limit = theory.finite_knn_error(problem, n, 3), problem.expect(theory.knn_error, 3)
    assert abs(found.value - limit.value) < found.accuracy < 1e-6


def test_choosing_a_reject_rule_allows_for_label_noise():
    noisy = "triangular:label_noise=0.2"
    best = best_reject_rule(noisy, cost=0.3, k=5)
    (row,) = theory_rows(noisy, "reject", k=5, quorum=best["quorum"])
    assert (best["error"], best["reject"]) == pytest.approx((row["error"], row["reject"]))
