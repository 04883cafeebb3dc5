import numpy as np
import pytest
from scipy import integrate, special, stats
from scipy.stats import multivariate_normal as normal
from scipy.stats._distr_params import distcont

from tests.awkward import awkward_problem
from tests.support import REFERENCE
from theory import Problem, bayes_error, integration, load_problem, nn_error
from theory.distributions.proposal import HALO, for_queries

PHI = stats.norm.cdf
SLOW_IN_SCIPY = {"levy_stable", "studentized_range", "kstwo", "ksone"}


def assert_within(integral, truth, promise):
    assert abs(integral.value - truth) <= integral.accuracy <= promise


@pytest.mark.parametrize(
    ("classes", "truth"),
    [
        ([stats.norm(500), stats.norm(502)], PHI(-1)),
        ([stats.norm(3, 0.001), stats.norm(3.002, 0.001)], PHI(-1)),
        ([stats.norm(1e9), stats.norm(1e9 + 2)], PHI(-1)),
        ([stats.cauchy(), stats.cauchy(2)], 0.25),
        ([stats.cauchy(1e4, 1e-2), stats.cauchy(1e4 + 0.02, 1e-2)], 0.25),
        ([stats.pareto(0.2), stats.pareto(0.2, scale=32)], 0.25),
        ([stats.uniform(), stats.uniform(5)], 0),
        ([stats.norm()] * 3, 2 / 3),
        (
            [stats.arcsine(), stats.uniform()],
            0.5 - (np.sqrt(1 - 4 / np.pi**2) - 2 / np.pi * np.arccos(2 / np.pi)) / 2,
        ),
        ([stats.gamma(0.05), stats.gamma(0.05, loc=1)], stats.gamma(0.05).sf(1) / 2),
        ([normal(np.zeros(50)), normal(np.full(50, 2 / 50**0.5))], PHI(-1)),
        ([normal([0, 0], [[1, 0.6], [0.6, 1]]), normal([1.6, 0], [[1, 0.6], [0.6, 1]])], PHI(-1)),
    ],
)
def test_narrow_distant_and_heavy_classes(classes, truth):
    assert_within(Problem.from_distributions(classes).bayes, truth, 1e-8)


@pytest.mark.parametrize("d", [1, 8])
def test_nearly_equal_variances(d):
    classes = [normal(np.zeros(d)), normal(2 * np.eye(d)[0], 1 + 1e-6)]
    assert Problem.from_distributions(classes).bayes.value == pytest.approx(PHI(-1), abs=1e-6)


def test_a_needle_inside_a_wide_class():
    width = 1e-5
    cut = width * np.sqrt(2 * np.log(1 / width) / (1 - width**2))
    problem = Problem.from_distributions([stats.norm(), stats.norm(0, width)])
    assert_within(problem.bayes, PHI(cut) - 0.5 + PHI(-cut / width), 1e-8)


@pytest.mark.parametrize(("name", "shapes"), [f for f in distcont if f[0] not in SLOW_IN_SCIPY])
def test_every_family(name, shapes):
    """The mean posterior is the prior, whatever the densities."""
    family = getattr(stats, name)
    problem = Problem.from_distributions([family(*shapes), family(*shapes, 0.3, 1.5)], [0.3, 0.7])
    assert_within(problem.expect(lambda eta: eta[:, 0]), 0.3, 1e-8)
    assert np.isfinite(problem.sample(5, 0)[0]).all()


def test_the_plane_against_scipy():
    problem = load_problem("ripley")
    centres = np.array([[(-0.7, 0.3), (0.3, 0.3)], [(-0.3, 0.7), (0.4, 0.7)]])

    def error_density(x):
        f, g = (sum(normal(c, 0.03).pdf(x) for c in own) / 4 for own in centres)
        return 2 * f * g / (f + g)

    truth = integrate.cubature(error_density, [-2.2, -1.2], [2, 2.2], atol=1e-13, rtol=0).estimate
    assert_within(problem.expect(nn_error), truth, 1e-6)
    assert problem.bayes.value == pytest.approx(0.0893, abs=5e-5)


def test_thin_ridges_that_cross():
    def ridge(angle):
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        return normal(turn @ [0.37, 0], turn @ np.diag([1, 1e-7]) @ turn.T)

    pair = Problem.from_distributions([ridge(0.4), ridge(2)])  # reduced to a simpler frame
    unreduced = integration.average(pair.mixture, lambda _, eta: bayes_error(eta))
    assert (
        abs(unreduced.value - pair.bayes.value) <= unreduced.accuracy + pair.bayes.accuracy < 1e-6
    )


def test_a_convolution_against_chi_squared():
    """Laplace coordinates of two scales: the ratio depends on a sum of exponentials."""
    d, cut = 12, 12 * np.log(2) * 2
    problem = Problem.from_distributions([stats.laplace(np.zeros(d), s) for s in (1, 2)])
    truth = (stats.gamma.sf(cut, d) + stats.gamma.cdf(cut, d, scale=2)) / 2
    assert_within(problem.bayes, truth, 2e-5)


def test_boxes_that_partly_overlap_in_many_dimensions():
    problem = Problem.from_distributions([stats.uniform(np.full(6, loc)) for loc in (0, 0.1)])
    assert_within(problem.bayes, 0.9**6 / 2, 2e-5)


def test_sobol_against_a_reduction():
    problem = load_problem("gaussians:d=4,classes=3")
    found = integration.average(problem.mixture, lambda _, eta: bayes_error(eta))
    assert_within(found, 4 / 3 * PHI(-1), 2e-5)


def test_published_bayes_errors():
    assert load_problem("fukunaga-ilambda").bayes.value == pytest.approx(0.0180, abs=5e-5)
    assert load_problem("twonorm").bayes.value == pytest.approx(PHI(-2))
    assert load_problem("ringnorm").bayes.accuracy < 1e-8


@pytest.mark.parametrize(("a", "d"), [(0.05, 1), (0.1, 1), (0.05, 3)])
def test_poles_that_floats_cannot_resolve(a, d):
    """SciPy integrates over the log of the distance to a pole. Further coordinates tell nothing."""

    def error_density(s):
        f, g = (
            np.exp(-b * s) * (-np.expm1(-s)) ** (b - 1) / special.beta(b, b) for b in (a, 2 * a)
        )
        return 2 * f * g / (f + g)

    truth, _ = integrate.quad(error_density, np.log(2), 2000, points=[2, 10, 100], epsabs=1e-13)
    shapes = [np.r_[b, np.ones(d - 1)] for b in (a, 2 * a)]
    problem = Problem.from_distributions([stats.beta(b, b) for b in shapes])
    assert_within(problem.expect(nn_error), truth, 2e-8)


def test_poles_in_the_plane():
    """In angles, the arcsine density is uniform."""

    def error_density(angles):
        ratio = 1 / (np.pi**2 / 4 * np.sin(angles).prod(axis=1))
        return 1 / (1 + ratio) / np.pi**2

    truth = integrate.cubature(error_density, [0, 0], [np.pi] * 2, atol=1e-10, rtol=0).estimate
    assert_within(load_problem(REFERENCE / "poles-2d.toml").expect(nn_error), truth, 1e-7)


def test_a_rare_error_is_sampled_to_a_share_of_itself():
    problem = load_problem("gaussians:d=4,classes=3,shift=10")
    found = integration.average(problem.mixture, lambda _, eta: bayes_error(eta))
    assert_within(found, 4 / 3 * PHI(-5), 0.01 * 4 / 3 * PHI(-5))


@pytest.mark.parametrize("seed", range(20))
def test_weighted_queries_have_the_problems_own_law(seed):
    """Under any problem, the mean posterior is the prior."""
    mixture = awkward_problem(seed).mixture
    _, weights, eta = for_queries(mixture).draw(40_000, np.random.default_rng(seed))
    values = weights[:, None] * eta
    assert (abs(values.mean(axis=0) - mixture.priors) < 4.5 * stats.sem(values)).all()
    assert weights.max() < 4 / (1 - HALO) * 1.001
