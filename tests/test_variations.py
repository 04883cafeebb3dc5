"""Weights, other distances, all the tied, and decisions by risk."""

from itertools import product

import numpy as np
import pytest
from scipy.spatial import cKDTree
from sklearn.neighbors import KNeighborsClassifier

import montecarlo as mc
import theory
from montecarlo.neighbours import Index
from tests import naive
from tests.support import one, sigmas
from tests.test_nearest_rules import sample
from tests.test_neighbours import KERNELS, SHAPES
from theory import Atoms, InputError, Problem, weights

ORDERS = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}


def samworth(k, d):
    ranks = np.arange(1, k + 1)
    alpha = ranks ** (1 + 2 / d) - (ranks - 1) ** (1 + 2 / d)
    return (1 + d / 2 - d * alpha / (2 * k ** (2 / d))) / k


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("metric", ["manhattan", "chebyshev"])
@pytest.mark.parametrize(("kernel", "d"), KERNELS[2:])
def test_each_kernel_against_scipy(kernel, d, metric, shape):
    rng = np.random.default_rng(0)
    x, queries = SHAPES[shape](rng, (1500, d)), SHAPES[shape](rng, (90, d))
    for k in (1, 4, 130):
        _, ours = Index(x, kernel=kernel, metric=metric).query(queries, k)
        theirs, _ = cKDTree(x).query(queries, range(1, k + 1), p=ORDERS[metric])
        np.testing.assert_allclose(ours, theirs, rtol=1e-12)


@pytest.mark.parametrize("metric", ORDERS)
@pytest.mark.parametrize("d", [1, 2, 8, 30])
def test_predictions_are_scikit_learns(metric, d):
    (x, y), (queries, _) = sample(d, 2000, classes=3), sample(d, 500, 1, classes=3)
    queries[:20] = x[:20]
    by_rank = {
        "samworth": samworth(7, d),
        "bagged": 0.75 ** np.arange(33),
        "64/32/16/9/6/5/1": [64, 32, 16, 9, 6, 5, 1],
    }
    for name in ("uniform", "distance", *by_rank):
        w = by_rank.get(name)
        how = name if w is None else lambda distances, w=w: np.tile(w, (len(distances), 1))
        theirs = KNeighborsClassifier(7 if w is None else len(w), weights=how, metric=metric).fit(
            x, y
        )
        ours = mc.KNN(7, weights=name, metric=metric).fit(x, y)
        shares = theirs.predict_proba(queries)
        np.testing.assert_allclose(ours.predict_proba(queries), shares, atol=1e-7)
        clear = np.diff(np.sort(shares))[:, -1] > 1e-7
        np.testing.assert_array_equal(ours.predict(queries)[clear], theirs.predict(queries)[clear])


@pytest.mark.parametrize("metric", ORDERS)
@pytest.mark.parametrize(("d", "k"), [(1, 1), (1, 90), (2, 5), (3, 1), (12, 4), (2, 300)])
def test_all_the_tied_against_the_twin(metric, d, k):
    rng = np.random.default_rng(k)
    x, y, queries = (
        rng.integers(5, size=(300, d)),
        rng.integers(3, size=300),
        rng.integers(9, size=(80, d)) / 2,
    )
    for how in ("uniform", "distance"):
        votes = np.array(
            [
                naive.votes_of_all_tied(x, y, q, k, ORDERS[metric], how == "distance")
                for q in queries
            ]
        )
        rule = mc.KNN(k, ties="all", metric=metric, weights=how).fit(x, y)
        np.testing.assert_allclose(rule.predict_proba(queries), votes / votes.sum(axis=1)[:, None])
        np.testing.assert_allclose(votes[range(80), rule.predict(queries)], votes.max(axis=1))


@pytest.mark.parametrize("metric", ORDERS)
def test_editing_under_each_metric_with_all_the_tied(metric):
    x, y = sample(3, 300)
    x, order = (2 * x).round(), ORDERS[metric]
    votes = np.array(
        [
            naive.votes_of_all_tied(np.delete(x, i, 0), np.delete(y, i), x[i], 3, order)
            for i in range(300)
        ]
    )
    kept = np.isin(range(300), mc.Wilson(3, metric=metric, ties="all").fit(x, y).survivors_)
    clear = votes[:, 0] != votes[:, 1]
    np.testing.assert_array_equal(kept[clear], (votes.argmax(axis=1) == y)[clear])
    rejected = mc.EditReject(3, 3, metric=metric, ties="all").fit(x, y).rejected_
    np.testing.assert_array_equal(rejected, np.flatnonzero(votes.min(axis=1) > 0))
    x, y = sample(3, 300)
    assert mc.Condense(0, metric=metric).fit(x, y).score(x, y) == 1


def test_tied_points_take_their_ranks_at_random():
    rule = mc.KNN(weights=[5, 1, 1]).fit([0, 0, 0], [0, 1, 1])
    assert abs(rule.predict(np.ones(3000)).mean() - 2 / 3) < 4 * np.sqrt(2 / 9 / 3000)


def test_deciding_by_risk_on_arrays():
    x, y = range(10), ["ill"] + ["well"] * 9
    assert mc.KNN(5, decide="risk", loss=[[0, 9], [1, 0]]).fit(x, y).predict([2, 3]).tolist() == [
        "ill",
        "well",
    ]


def test_the_checked_values():
    assert theory.weighted_error([0.8, 0.2], [5, 4, 3, 2, 1]) == pytest.approx(0.253184)
    assert theory.weighted_error([0.8, 0.2], [1] * 5) == pytest.approx(0.234752)
    rows = mc.theory_rows("flat:posterior=0.98/0.02,loss=0/1/9/0", "knn:decide=risk", k=[1, 3, 5])
    assert [row["risk"] for row in rows] == pytest.approx([0.196, 0.227, 0.257], abs=5e-4)
    atom = Problem.from_distributions([Atoms([0])] * 2, [0.8, 0.2])
    for row, value in zip(
        mc.theory_rows(atom, "knn", ties=["random", "all"]), (0.32, 0.2), strict=True
    ):
        assert row["error"] == pytest.approx(value)
        assert sigmas(one(atom, f"knn:ties={row['ties']}", 500), value) < 4


@pytest.mark.parametrize("classes", [2, 3])
def test_weighted_limits_against_enumeration(classes):
    rng = np.random.default_rng(0)
    eta, w, loss = (
        rng.dirichlet(np.ones(classes)),
        [3, 2, 2, 1, 1, 1],
        1 + rng.integers(3, size=(classes,) * 2),
    )
    loss = loss * (1 - np.eye(classes))
    for runs, each in ((tuple((x, 1) for x in w), w), (((1, 6),), [1] * 6)):
        chances = np.zeros(classes)
        for labels in map(list, product(range(classes), repeat=6)):
            risks = np.bincount(labels, each, classes) @ loss
            chances += eta[labels].prod() * (risks == risks.min()) / np.sum(risks == risks.min())
        np.testing.assert_allclose(weights.decisions(eta, runs, tuple(map(tuple, loss))), chances)


@pytest.mark.parametrize(
    "w", [samworth(37, 1), samworth(38, 2), samworth(37, 10), 0.8 ** np.arange(38)]
)
def test_many_weights_are_as_accurate_as_stated(monkeypatch, w):
    runs, p = tuple((x, 1) for x in w), np.linspace(0, 1, 401)
    smoothed, stated = theory.weighted_error(np.c_[p, 1 - p], w), weights.accuracy(runs)
    monkeypatch.setattr(weights, "MOST_HALVED", 40)
    assert 0 < abs(smoothed - theory.weighted_error(np.c_[p, 1 - p], w)).max() < stated


@pytest.mark.parametrize(
    ("problem", "rule", "n"),
    [
        ("ripley", "knn:weights=5/4/3/2/1", 40),
        ("ripley", "knn:weights=distance,k=9", 40),
        ("gaussians:classes=3,d=2", "knn:weights=samworth,k=20", 60),
        ("gaussians:priors=0.75/0.25", "knn:weights=samworth,k=150", 200),
        ("gaussians:priors=0.75/0.25", "knn:weights=bagged,k=60", 200),
        ("gaussians:priors=0.75/0.25,loss=0/1/4/0", "knn:decide=risk,k=100", 200),
        ("gaussians:classes=3,loss=0/1/4/1/0/1/2/2/0", "knn:decide=risk,weights=3/2/2", 20),
        ("gaussians:shift=9,priors=0.9/0.1", "knn:weights=distance,k=5", 30),
        ("gaussians:shift=9,priors=0.9/0.1", "knn:weights=samworth,k=9", 60),
    ],
)
def test_the_engines_agree_and_reach_the_limit(problem, rule, n):
    direct, local = (one(problem, rule, n, engine=e, se=7e-4) for e in ("direct", "local"))
    assert sigmas(direct, local["error"], local["error_se"]) < 4
    if (far := one(problem, rule, 10**30, se=3e-4))["theory"] is not None:
        assert sigmas(far, far["theory"], 1e-6) < 4 < sigmas(direct, far["theory"])


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("knn:weights=heavy", "unknown weights 'heavy'"),
        ("knn:weights=3/-1", "not negative"),
        ("knn:weights=0/0", "not all 0"),
        ("knn:weights=3/2/1,k=5", "3 weights, but k = 5"),
        ("knn:weights=3/2/1,ties=all", "no ranks"),
        ("knn:metric=cosine", "use euclidean, manhattan, chebyshev"),
        ("reject:weights=distance", "unknown key 'weights'"),
    ],
)
def test_bad_settings_are_named(rule, cause):
    with pytest.raises(InputError, match=cause):
        one("gaussians", rule, 50)
