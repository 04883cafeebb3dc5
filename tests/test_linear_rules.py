import numpy as np
import pytest
from scipy import optimize
from sklearn import linear_model
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import montecarlo as mc
from montecarlo.rules.perceptron import Perceptron
from tests import naive
from theory import InputError, load_problem
from theory.linear import signed

RULES = [
    mc.Fisher(),
    mc.Fisher("midpoint"),
    mc.Fisher("mean"),
    mc.LeastSquares(),
    mc.FewestErrors(),
]
X, Y = load_problem("fukunaga-ilambda").sample(300, 0)


def unit(w):
    return w / np.linalg.norm(w)


def test_fisher_is_scikit_learns():
    theirs = LinearDiscriminantAnalysis().fit(X, Y)
    np.testing.assert_allclose(unit(mc.Fisher().fit(X, Y).weights_[1:]), unit(-theirs.coef_[0]))
    x, y = load_problem("gaussians:d=3,classes=4").sample(4000, 0)
    machine, theirs = mc.Fisher().fit(x, y), LinearDiscriminantAnalysis().fit(x, y)
    assert np.mean(machine.predict(x) == theirs.predict(x)) > 0.999


def test_fishers_thresholds():
    means = [X[label == Y].mean(axis=0) for label in (0, 1)]
    prior, midpoint, mean = (rule.fit(X, Y).weights_ for rule in RULES[:3])
    assert midpoint @ np.r_[1, np.mean(means, axis=0)] == pytest.approx(0, abs=1e-9)
    assert mean @ np.r_[1, X.mean(axis=0)] == pytest.approx(0, abs=1e-9)
    assert prior[0] - midpoint[0] == pytest.approx(np.log(np.sum(Y == 0) / np.sum(Y == 1)))


def test_least_squares_is_the_pseudo_inverse():
    b = np.random.default_rng(0).uniform(0.5, 2, len(Y))
    np.testing.assert_allclose(
        mc.LeastSquares(b).fit(X, Y).weights_, np.linalg.pinv(signed(X, Y)) @ b
    )


@pytest.mark.parametrize("rule", RULES, ids=repr)
def test_degenerate_samples(rule):
    x, y = np.array([(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2)]), [0, 0, 0, 1, 1, 1]
    for points in (x, 0.1 + x / 3, 1e9 + x):
        assert rule.fit(points, y).score(points, y) == 1
    plain = rule.fit(X[:, :1], Y).predict(X[:, :1])
    for padded in (X[:, [0, 0, 0]], np.c_[X[:, :1], np.full((len(X), 2), 0.1)]):
        assert np.mean(rule.fit(padded, Y).predict(padded) == plain) > 0.97
    assert rule.fit(X[:5], [0, 1, 0, 1, 1]).score(X[:5], [0, 1, 0, 1, 1]) == 1
    assert np.isfinite(rule.fit([-1, 1, -2, 2], [0, 0, 1, 1]).weights_).all()


@pytest.mark.parametrize(
    "options", [{}, {"step": 0.5, "decay": 1}, {"batch": True}, {"batch": True, "decay": 0.5}]
)
def test_the_perceptron_against_its_twin(options):
    x, y = load_problem("gaussians:d=3,shift=4").sample(19 * 30, 0)
    x, y = x.reshape(19, 30, 3), y.reshape(19, 30)
    training = Perceptron.of(passes=12, **options).train_all(x, y, 2)
    for i, points in enumerate(signed(x, y)):
        a, updates = naive.perceptron(points, 12, **{"batch": False} | options)
        np.testing.assert_allclose(training["weights"][i], a, atol=1e-9)
        assert (training["updates"][i], training["converged"][i]) == (
            updates,
            (points @ a > 0).all(),
        )


def test_the_perceptron_is_scikit_learns():
    theirs = linear_model.Perceptron(max_iter=7, tol=None, shuffle=False).fit(X, Y)
    np.testing.assert_allclose(
        mc.Perceptron(7).fit(X, Y).weights_, -np.r_[theirs.intercept_, theirs.coef_[0]]
    )


def test_the_perceptron_on_small_inputs():
    rule = mc.Perceptron().fit([10, 11], ["A", "B"])
    assert rule.converged_
    assert 100 < rule.updates_ == len(rule.trace_) < 1000
    np.testing.assert_array_equal(rule.trace_[-1], rule.weights_)
    for batch in (False, True):
        assert (
            not mc.Perceptron(batch=batch)
            .fit([(0, 0), (1, 1), (0, 1), (1, 0)], [0, 0, 1, 1])
            .converged_
        )
    with pytest.raises(InputError, match="two classes"):
        mc.Perceptron().fit([0, 1, 2], [0, 1, 2])


@pytest.mark.parametrize("seed", range(12))
def test_fewest_errors_is_exact_in_the_plane(seed):
    x, y = load_problem("gaussians:d=2,shift=1").sample(22, seed)
    x = (x, x.round(), x * [1, 0])[seed % 3]
    points = x[:, :1] if seed % 6 == 5 else x
    rule = mc.FewestErrors().fit(points, y)
    assert (np.sum(rule.predict(points) != y), rule.method_) == (naive.fewest_errors(x, y), "exact")


def test_the_heuristic_is_named_and_improves_on_fisher():
    rule = mc.FewestErrors().fit(X, Y)
    assert "descent" in rule.method_
    assert rule.score(X, Y) > mc.Fisher().fit(X, Y).score(X, Y)


def test_ho_kashyap_on_small_inputs():
    rule = mc.HoKashyap().fit([2, 3, 20, 0, 1], [0, 0, 0, 1, 1])
    assert (rule.separable_, rule.updates_) == (True, 3)
    assert mc.HoKashyap(passes=2).fit([2, 3, 20, 0, 1], [0, 0, 0, 1, 1]).separable_ is None
    xor = mc.HoKashyap().fit([(0, 0), (1, 1), (0, 1), (1, 0)], [0, 0, 1, 1])
    assert (xor.separable_, xor.updates_) == (False, 0)


@pytest.mark.parametrize("d", [1, 2, 6])
def test_what_ho_kashyap_proves_is_what_a_linear_programme_finds(d):
    problem, verdicts = load_problem(f"gaussians:d={d},shift=3"), []
    for seed in range(60):
        x, y = problem.sample(n := 20 + 5 * d, seed)
        exists = optimize.linprog(np.zeros(d + 1), -signed(x, y), -np.ones(n), bounds=(None, None))
        rule = mc.HoKashyap(5000).fit(1e6 + x * 10.0 ** np.arange(d), y)
        assert rule.separable_ in (exists.success, None)
        assert rule.converged_ == (rule.score(1e6 + x * 10.0 ** np.arange(d), y) == 1)
        verdicts.append(rule.separable_)
    assert min(verdicts.count(True), verdicts.count(False)) > verdicts.count(None)


def test_ho_kashyap_in_a_sweep():
    apart, mixed = mc.sweep(["separable", "flat"], "ho-kashyap", 40, se=0.01).to_dict("records")
    assert (apart["converged"], mixed["proved"]) == (1, 1)
    assert mixed["converged"] < 0.2
