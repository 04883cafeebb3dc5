"""Distributions and samplers as users bring them."""

import math
import pickle

import numpy as np
import pytest
from scipy import stats

import montecarlo as mc
from tests.support import one, sigmas
from theory import InputError, Problem, finite_knn_error, load_problem
from theory.distributions.tabulated import Tabulated

UNIFORM, GAUSSIAN_ERROR = stats.uniform(), stats.norm.cdf(-1)


def subclass(density, method="_pdf", **options):
    return type("Own", (stats.rv_continuous,), {method: density})(**options)


class Sloped(stats.rv_continuous):
    slope = 1.0

    def _pdf(self, x):
        return 1 + self.slope * (0.5 - x)


class Power:
    __make_distribution_version__ = "1.16.0"
    parameters, support = {"a": (0, np.inf)}, (0, 1)

    def pdf(self, x, a):
        return a * x ** (a - 1)


def with_slope(slope):
    law = Sloped(a=0, b=1)
    law.slope = slope
    return law


STEPS = stats.rv_histogram(([3, 1], [0, 0.5, 1]), density=False)
PAIR = stats.Mixture([stats.Uniform(a=0, b=0.5), stats.Uniform(a=0.5, b=1)], weights=[0.75, 0.25])
CASES = {
    "misnamed": lambda: (Sloped(a=0, b=1, name="uniform")(), UNIFORM, 0.4375),
    "unnamed": lambda: (Sloped(a=0, b=1), UNIFORM, 0.4375),
    "with state": lambda: (with_slope(2), UNIFORM, 0.375),
    "moved": lambda: (Sloped(a=0, b=1)(loc=5, scale=2), stats.uniform(5, 2), 0.4375),
    "with a gap": lambda: (
        subclass(lambda _, x: 2.0 * (abs(x - 0.55) > 0.25), a=0, b=1),
        UNIFORM,
        0.25,
    ),
    "with a pole": lambda: (subclass(lambda _, x: 0.5 / np.sqrt(x), a=0, b=1), UNIFORM, 0.375),
    "one at a time": lambda: (
        subclass(lambda _, x: math.exp(-x), a=0),
        stats.expon(np.log(2)),
        0.25,
    ),
    "with a shape": lambda: (
        subclass(lambda _, x, m: stats.norm.pdf(x, m))(500),
        stats.norm(502),
        GAUSSIAN_ERROR,
    ),
    "heavy": lambda: (subclass(lambda _, x: 1 / np.pi / (1 + x * x)), stats.cauchy(2), 0.25),
    "a log at 0": lambda: (
        subclass(lambda _, x: -math.log(x), a=0, b=1),
        UNIFORM,
        0.5 - 0.5 / np.e,
    ),
    "far": lambda: (
        subclass(lambda _, x: stats.norm.pdf(x, 1e4)),
        stats.norm(10002),
        GAUSSIAN_ERROR,
    ),
    "a CDF": lambda: (
        subclass(lambda _, x: 1 - np.exp(-x), "_cdf", a=0),
        stats.expon(np.log(2)),
        0.25,
    ),
    "a log density": lambda: (
        subclass(lambda _, x: -x, "_logpdf", a=0),
        stats.expon(np.log(2)),
        0.25,
    ),
    "histogram": lambda: (STEPS, UNIFORM, 0.375),
    "frozen histogram": lambda: (STEPS(), UNIFORM, 0.375),
    "Normal": lambda: (stats.Normal(), stats.Normal(mu=2, sigma=1), GAUSSIAN_ERROR),
    "Mixture": lambda: (PAIR, UNIFORM, 0.375),
    "made": lambda: (stats.make_distribution(stats.beta)(a=2, b=1), UNIFORM, 0.375),
    "made of a class": lambda: (stats.make_distribution(Power())(a=2), UNIFORM, 0.375),
    "transformed": lambda: (
        stats.exp(stats.Normal()),
        stats.lognorm(1, scale=np.e**2),
        GAUSSIAN_ERROR,
    ),
    "truncnorm": lambda: (stats.truncnorm(0, np.inf), stats.norm(), 0.25),
    "t": lambda: (stats.t(np.inf), stats.norm(2), GAUSSIAN_ERROR),
}


@pytest.mark.parametrize("case", CASES)
def test_the_object_is_used_as_given(case):
    *classes, bayes = CASES[case]()
    problem = Problem.from_distributions(classes)
    assert abs(problem.bayes.value - bayes) <= problem.bayes.accuracy < 1e-8
    x, y = problem.sample(50_000, 0)
    wrong = problem.posterior(x).argmax(axis=1) != y
    assert abs(wrong.mean() - bayes) < 4 * stats.sem(wrong)
    assert problem == Problem.from_distributions(CASES[case]()[:2])


def test_state_is_part_of_the_problem_and_stays_as_it_was():
    law = with_slope(1)
    first = Problem.from_distributions([law, UNIFORM])
    law.slope = 1.001
    assert first.digest != Problem.from_distributions([law, UNIFORM]).digest
    assert pickle.loads(pickle.dumps(first)).bayes.value == pytest.approx(0.4375)


def test_levy_stables_parameterization(monkeypatch):
    laws = [stats.levy_stable(1.5, 0.5), stats.levy_stable(1, 0.5, 0, 3)]
    expected = [law.pdf(0.3) for law in laws]
    before = Problem.from_distributions(laws)
    monkeypatch.setattr(stats.levy_stable, "parameterization", "S0")
    changed = stats.levy_stable(1.5, 0.5)
    after = Problem.from_distributions([changed, laws[1]])
    np.testing.assert_allclose(np.exp(before.log_densities([0.3]))[0], expected)
    np.testing.assert_allclose(np.exp(after.log_densities([0.3]))[0, 0], changed.pdf(0.3))
    assert before.digest != after.digest


@pytest.mark.parametrize("d", [1, 2])
def test_both_engines_on_a_histogram_with_a_spike(d):
    spike = stats.rv_histogram(([1, 5, 1], [0, 0.37, 0.372, 1]), density=False)
    problem = Problem.from_distributions([spike(loc=[0] * d), stats.uniform([0] * d)])
    n = 60 if d == 1 else 30_000
    local, direct = (one(problem, "knn", n, k=3, engine=e) for e in ("local", "direct"))
    assert sigmas(local, direct["error"], direct["error_se"]) < 4
    if d == 1:
        assert sigmas(direct, finite_knn_error(problem, 60, 3).value) < 4


def test_the_theorems_hold_on_a_subclass():
    problem = Problem.from_distributions([with_slope(2), STEPS])
    run = mc.verify(["nn-limit", "cover-hart", "edit-limit"], problem, figures=False)
    assert {row["verdict"] for row in run.rows()} == {"holds"}


@pytest.mark.parametrize(
    "law", [stats.norm(3, 0.01), stats.gamma(0.5), stats.t(3), stats.laplace(-40), stats.beta(2, 5)]
)
def test_a_table_is_scipys_own_distribution(law):
    table, levels = Tabulated(law.pdf, *law.support(), np.empty(0)), np.logspace(-12, -0.1, 40)
    np.testing.assert_allclose(law.cdf(table.ppf(levels)), levels, rtol=1e-4, atol=1e-13)
    np.testing.assert_allclose(law.sf(table.isf(levels)), levels, rtol=1e-4, atol=1e-13)
    x = law.rvs(200, 0)
    np.testing.assert_allclose([table.cdf(x), table.sf(x)], [law.cdf(x), law.sf(x)], atol=1e-12)
    np.testing.assert_allclose(table.moments, law.stats(), rtol=1e-5, atol=1e-12)


@pytest.mark.parametrize(
    ("law", "cause"),
    [
        (subclass(lambda _, x: 2 + 0 * x, a=0, b=1), "integrates to 2, not 1"),
        (subclass(lambda _, x: np.exp(-abs(x)) / 4), "integrates to 0.5, not 1"),
        (subclass(lambda _, x: 4 * x - 1, a=0, b=1), "negative"),
        (stats.gamma, "with its parameters"),
        (stats.gamma(np.inf), "invalid parameters"),
        (stats.dirichlet([1, 2]), "not a distribution"),
        ([stats.norm(), stats.norm(1)], r"list of \(weight"),
    ],
)
def test_what_is_no_density_is_refused(law, cause):
    with pytest.raises(InputError, match=cause):
        Problem.from_distributions([law, UNIFORM])


def logistic(slope, centre=1):
    return lambda x: 1 / (1 + np.exp(np.outer(x[:, 0] - centre, [slope, -slope])))


def grouped(n, rng):
    y = np.sort(rng.random(n) < 0.5)
    return rng.normal(2 * y), y


def halves(n, rng):
    y = np.repeat([0, 1], n // 2)
    return rng.normal(2 * y), y


def test_a_sampler_that_groups_its_rows_by_class():
    exact = finite_knn_error(load_problem("gaussians"), 100, 15).value
    for sampler in (grouped, halves):
        problem = Problem.from_sampler(sampler, logistic(2))
        assert sigmas(one(problem, "knn", 100, k=15), exact) < 4
        assert problem.sample(7, 0)[0].shape == (7, 1)


@pytest.mark.parametrize(
    ("sampler", "posterior", "cause"),
    [
        (grouped, logistic(4), "does not fit"),
        (grouped, logistic(2.3), "does not fit"),
        (grouped, logistic(-2), "does not fit"),
        (grouped, logistic(2, centre=1.1), "does not fit"),
        (grouped, logistic(0), "does not fit"),
        (lambda n, _: grouped(n, np.random.default_rng(0)), logistic(2), "same points"),
        (lambda n, rng: (rng.random((2, n)), np.zeros(n)), logistic(2), r"shape \(2, 1024\)"),
        (lambda n, rng: (rng.random(n), rng.random(n)), logistic(2), "from 0 to 1"),
    ],
)
def test_a_sampler_that_cannot_be_trusted(sampler, posterior, cause):
    with pytest.raises(InputError, match=cause):
        Problem.from_sampler(sampler, posterior)


@pytest.mark.parametrize("name", ["ripley", "shared-interval", "twonorm", "flat:posterior=1/0"])
def test_a_true_posterior_passes(name):
    known = load_problem(name)
    assert Problem.from_sampler(known.sample, known.posterior).classes == known.classes


def arranged(how):
    def sampler(n, rng):
        sign = rng.choice([-1, 1], n)
        x = rng.standard_normal((n, 3))
        x[:, 2] = sign * x[:, 1] + 0.3 * x[:, 2]
        y = (rng.random(n) < 1 / (1 + np.exp(-x[:, 0]))).astype(int)
        keys = {"class": y, "coordinate": x[:, 1], "component": sign, "spread": abs(x[:, 1])}
        keys["turns"] = np.where(y, y.cumsum(), (1 - y).cumsum() + 0.5)
        order = np.argsort(keys.get(how, 0 * y), kind="stable")
        return x[order], y[order]

    return sampler


@pytest.mark.parametrize("how", ["chance", "class", "coordinate", "component", "spread", "turns"])
def test_a_large_sample_is_shuffled_unless_its_rows_have_no_order(how):
    problem = Problem.from_sampler(arranged(how), lambda x: 1 / (1 + np.exp(x[:, :1] * [1, -1])))
    ours, theirs = problem.sample(30_000, 5)[0], arranged(how)(30_000, np.random.default_rng(5))[0]
    assert np.array_equal(ours, theirs) == (how == "chance")
    np.testing.assert_array_equal(np.sort(ours, axis=0), np.sort(theirs, axis=0))
