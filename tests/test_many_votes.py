"""Large k, draws that many k share, and the integrals that go with them."""

import numpy as np
import pytest
from scipy import stats

import theory
from montecarlo.sweeps import sweep_rows
from tests import naive
from tests.support import one, sigmas
from theory import InputError, Problem, load_problem
from theory.distributions.components import LogDensities
from theory.integration import by_sobol, progress
from theory.linear import decide
from theory.votes import binomial_tail, majority

UNEVEN = Problem.from_distributions([stats.norm(), stats.norm(2)], [0.75, 0.25])
B1, B2 = 0.090104, 0.179028  # Hall, Park and Samworth's constants for it


@pytest.mark.parametrize(("n", "k"), [(200, 200), (300, 64), (10**4, 1001), (10**6, 40_001)])
def test_one_ball_serves_a_query(n, k):
    row = one(UNEVEN, "knn", n, k=k, engine="local", repeats=2, queries=20_000)
    exact = theory.finite_knn_error(UNEVEN, n, k).value
    assert sigmas(row, exact) < 4 < sigmas(row, row["theory"])


@pytest.mark.parametrize(("n", "k"), [(10**9, 10**7 + 1), (10**11, 10**9)])
def test_the_excess_at_huge_k(n, k):
    row = one(UNEVEN, "knn", n, k=k, repeats=2, queries=50_000)
    assert sigmas(row, row["bayes"] + B1 / k + B2 * (k / n) ** 4) < 4 < sigmas(row, row["theory"])


@pytest.mark.parametrize(
    ("problem", "rule", "n"),
    [
        ("ripley", "reject:k=70,quorum=50", 500),
        ("gaussians:classes=3,d=2", "knn:k=80", 300),
        ("twonorm", "knn:k=201", 2000),
        ("ripley", "reject:k=9,quorum=7", 200),
        ("gaussians:classes=3,d=2", "reject:k=6,quorum=5", 200),
    ],
)
def test_against_whole_samples(problem, rule, n):
    local, direct = (one(problem, rule, n, engine=e, se=5e-4) for e in ("local", "direct"))
    for rate in ("error", "reject")[: 1 + rule.startswith("reject")]:
        assert sigmas(local, direct[rate], direct[f"{rate}_se"], rate) < 4


@pytest.mark.parametrize("problem", ["ripley", "gaussians:classes=12", "fukunaga-ii"])
@pytest.mark.parametrize("rule", ["knn:k=9", "reject:k=9,quorum=7"])
def test_sharing_draws_changes_no_row(problem, rule):
    work = {"engine": "local", "repeats": 2, "queries": 500}
    grid = sweep_rows(problem, rule.partition(":")[0], 10**6, k=[14, 9, 2], quorum=[7, 8], **work)
    assert one(problem, rule, 10**6, **work) in grid


@pytest.mark.parametrize(
    ("problem", "engine"), [("gaussians", "direct"), ("triangular:d=2", "auto")]
)
def test_where_huge_k_is_refused(problem, engine):
    with pytest.raises(InputError, match="k above 100,000"):
        sweep_rows(problem, "knn", 10**7, k=10**6, engine=engine)


@pytest.mark.parametrize("shift", [1, 2, 4])
def test_a_boundary_at_a_round_number_hides_no_close_votes(shift):
    problem, k = load_problem(f"gaussians:shift={shift}"), 10**6 + 1
    excess = problem.expect(theory.knn_error, k).value - problem.bayes.value
    assert excess == pytest.approx(stats.norm.pdf(shift / 2) / shift / k, rel=1e-3)


@pytest.mark.parametrize(("classes", "k"), [(3, 60), (4, 25), (7, 8)])
def test_classes_that_cannot_win_are_left_out_rightly(classes, k):
    eta = np.random.default_rng(0).dirichlet([0.15] * classes, 12)
    expected = [naive.majority(row, k) for row in eta]
    np.testing.assert_allclose(majority(eta, k), expected, atol=1e-13)


@pytest.mark.parametrize("k", [1, 7, 40, 41])
def test_binomial_tails_are_scipys(k):
    p, least = np.array([0, 1e-7, 0.3, 0.999, 1]), np.arange(1, k + 1)
    expected = stats.binom.sf(least[:, None] - 1, k, p)
    np.testing.assert_allclose(binomial_tail(k, least, p), expected, rtol=1e-12)


@pytest.mark.parametrize(("family", "accuracy"), [(stats.gamma, 2e-6), (stats.t, 2e-5)])
def test_a_linear_rule_by_convolution_and_by_sampling(family, accuracy):
    problem = Problem.from_distributions([family([5, 6, 7]), family([5, 8, 6], loc=1, scale=2)])
    a = np.subtract(*theory.population_fisher(problem))
    found = theory.linear_error(problem, a)
    sampled = by_sobol(
        problem.mixture,
        lambda x, eta: 1 - eta[np.arange(len(x)), decide(a, x)],
        problem.effort._replace(most_batches=2),
    )
    assert abs(found.value - sampled.value) < sampled.accuracy
    assert found.accuracy < accuracy


def test_many_gaussians_at_once():
    rng = np.random.default_rng(0)
    laws = [stats.multivariate_normal(rng.normal(size=2), [[1, r], [r, 2]]) for r in rng.random(9)]
    parts, x = Problem.from_distributions(laws).mixture.components, 5 * rng.normal(size=(20, 2))
    np.testing.assert_allclose(LogDensities(parts)(x), [law.logpdf(x) for law in laws])


def test_a_long_integral_says_how_long(monkeypatch, caplog):
    monkeypatch.setattr(progress, "QUIET", 0)
    caplog.set_level("INFO")
    load_problem("ripley").expect(theory.knn_error, 3)
    assert "s to go" in caplog.text
