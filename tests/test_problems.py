import numpy as np
import pytest
from scipy import stats

from tests.support import REFERENCE
from theory import InputError, Problem, load_problem
from theory.distributions import axis
from theory.problems import BUILT_IN
from theory.problems.files import problem_text

GOOD = (REFERENCE / "gaussians-1d.toml").read_text()
PAIR = '[[class]]\nprior = 0.5\n{}\n[[class]]\nprior = 0.5\nfamily = "norm"\n'
NORMAL = 'family = "multivariate_normal"\nmean = [0, 0]\n'


@pytest.mark.parametrize(
    "name", ["ripley", "triangular", "fukunaga-ii", "fukunaga-i4i", "fukunaga-ilambda"]
)
def test_built_in_problems_are_their_files(name):
    assert load_problem(name).digest == load_problem(REFERENCE / f"{name}.toml").digest


def awkward():
    slanted = stats.multivariate_normal([1, -1], [[2, -1.2], [-1.2, 1]])
    first = [(0.3, slanted), (0.7, stats.t([3, 1.5], [0, 2]))]
    return Problem.from_distributions([first, stats.triang([0.2, 1], scale=3)], [0.6, 0.4])


@pytest.mark.parametrize("problem", [*map(load_problem, BUILT_IN), awkward()], ids=repr)
def test_samples_agree_with_the_posterior_and_the_integrals(problem):
    x, y = problem.sample(100_000, 1)
    eta = problem.posterior(x)
    joint = np.exp(problem.log_densities(x[:50])) * problem.mixture.priors
    np.testing.assert_allclose(eta[:50], joint / joint.sum(axis=1, keepdims=True), atol=1e-12)
    wrong = eta.argmax(axis=1) != y
    assert abs(wrong.mean() - problem.bayes.value) <= 4 * stats.sem(wrong) + 1e-12


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("norm", ()),
        ("cauchy", ()),
        ("t", (0.7,)),
        ("t", (5,)),
        ("uniform", ()),
        ("triang", (0,)),
        ("triang", (0.3,)),
        ("trapezoid", (0.2, 0.5)),
        ("gamma", (2,)),
    ],
)
def test_our_own_densities_and_samplers_are_scipys(name, shapes):
    ours, theirs = axis(name, *shapes, 1, 2), getattr(stats, name)(*shapes, 1, 2)
    x = np.linspace(-3, 5, 80)
    np.testing.assert_allclose(ours.log_density(x), theirs.logpdf(x))
    ours.fill(draws := np.empty(50_000), np.random.default_rng(0))
    assert stats.kstest(1 + 2 * draws, theirs.cdf).pvalue > 1e-4
    assert stats.kstest(1 + 2.2 * draws, theirs.cdf).pvalue < 1e-4


def test_a_prior_of_zero_is_never_drawn():
    problem = load_problem("flat:posterior=0.5/0/0.5")
    assert set(problem.sample(1000, 0)[1]) == {0, 2}
    assert problem.classes == 3


def test_a_query_far_out_has_a_posterior():
    eta = load_problem("gaussians").posterior([-50, 50])
    np.testing.assert_allclose(eta[[0, 1], [1, 0]], np.exp([-102, -98]))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (GOOD.replace("0.5", "0.4"), "priors sum to 0.8"),
        (PAIR.format(NORMAL + "cov = [[1, 2], [2, 1]]"), "class 1: .*not positive definite"),
        (PAIR.format(NORMAL + "cov = [[1, 0.5], [0, 1]]"), "not symmetric"),
        (PAIR.format(NORMAL + "cov = [[1, 0], [0]]"), "cov must be"),
        (PAIR.format(NORMAL), "mixed dimensions: 1 and 2"),
        (PAIR.format('family = "norm"\nloc = [0, 0]\nscale = [1]'), "mixed dimensions"),
        (PAIR.format('family = "nrom"'), "unknown family 'nrom'.*did you mean 'norm'"),
        (PAIR.format('family = "norm"\nmean = 1'), "unknown key 'mean'"),
        (PAIR.format('family = "norm"\nscale = -1'), "invalid parameters"),
        (PAIR.format('family = "norm"\nloc = nan'), "invalid parameters"),
        (PAIR.format('family = "norm"\nloc = "__import__(1)"'), "loc must be a number"),
        (PAIR.format('family = "gamma"'), "needs the parameter 'a'"),
        (
            PAIR.format('[[class.component]]\nweight = 0.4\nfamily = "norm"'),
            "weights of class 1 sum",
        ),
        ("title = 1\n" + GOOD, "unknown key 'title'"),
        ("[class]\nprior = 1", r"\[\[class\]\]"),
        ('[[class]]\nprior = 1\nfamily = "norm"', "at least two classes"),
        ("prior = 0,5", "not valid TOML.*line 1.*decimal point"),
        ("prior = 1/3", 'in quotes, as "1/3"'),
        ("prior = 30%", 'in quotes, as "1/3" or "30%"'),
        ("family = norm", "a word in quotes"),
        ("family = “norm”", "plain quotes"),
        ("prior = .5", "a digit on each side"),
        ("loc = (0, 1)", "in brackets"),
        (GOOD.replace("0.5", '"1/0"'), "prior must be a number"),
    ],
)
def test_a_bad_file_names_its_fault(tmp_path, text, cause):
    (path := tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_problem(path)


def test_a_file_saved_on_windows_with_a_chinese_name(tmp_path):
    path = tmp_path / "两类 é.toml"
    path.write_bytes(("# 注释\n" + GOOD).replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_problem(path).name == "两类 é"
    assert load_problem(path).digest == load_problem("gaussians").digest
    for comment, encoding in (("注释", "gbk"), ("注释", "utf-16"), ("Größe", "cp1252")):
        path.write_bytes(f"# {comment}\n{GOOD}".encode(encoding))
        assert load_problem(path).digest == load_problem("gaussians").digest


@pytest.mark.parametrize(
    ("typed", "priors", "law"),
    [
        ('family = "gaussian"', ('"2/3"', '"1/3"'), stats.norm()),
        ('Family = "NORM"\nLoc = "1/2"', ('"2 / 3"', 1 / 3), stats.norm(0.5)),
        ('family = "Exponential"', (2 / 3, '"33.333333 %"'), stats.expon()),
        ('family = "Student-t"\ndf = inf', (2 / 3, 1 / 3), stats.norm()),
        ('family = "exponnorm"\nK = 2', (2 / 3, 1 / 3), stats.exponnorm(2)),
        ('family = "normal"\nmean = [1]\ncov = 4', (2 / 3, 1 / 3), stats.norm(1, 2)),
    ],
)
def test_a_file_as_it_is_typed(tmp_path, typed, priors, law):
    text = PAIR.replace("0.5", "{}").format(priors[0], typed, priors[1])
    (tmp_path / "typed.toml").write_text(text)
    meant, x = Problem.from_distributions([law, stats.norm()], [2 / 3, 1 / 3]), [0.1, 0.7, 2]
    found = load_problem(tmp_path / "typed.toml").posterior(x)
    np.testing.assert_allclose(found, meant.posterior(x), rtol=1e-7)


@pytest.mark.parametrize(
    "source",
    [
        "gauss",
        "gaussians:dim=2",
        "gaussians:d=0",
        "gaussians:d=10000000000",
        "gaussians:d=x",
        "flat:posterior=0.5/0.6",
        "shared-interval:s=0.9",
        "missing.toml",
    ],
)
def test_a_bad_name_is_refused(source):
    with pytest.raises(InputError, match=source.partition(":")[0]):
        load_problem(source)


def test_a_problem_from_a_sampler():
    known = load_problem("gaussians")
    bayes = Problem.from_sampler(known.sample, known.posterior).bayes
    assert abs(bayes.value - stats.norm.cdf(-1)) < bayes.accuracy < 1e-3
    with pytest.raises(InputError, match="sum to 1"):
        Problem.from_sampler(known.sample, lambda x: 2 * known.posterior(x))


@pytest.mark.parametrize("name", [*BUILT_IN, "triangular:d=3", "flat:posterior=0.5/0/0.5"])
def test_a_saved_problem_reads_back(name, tmp_path):
    problem, path = load_problem(name), tmp_path / "saved.toml"
    path.write_text(problem_text(problem))
    x = problem.sample(200, 0)[0]
    np.testing.assert_allclose(load_problem(path).posterior(x), problem.posterior(x), atol=1e-12)
