"""Problems as a course sets them: typed densities, balls, atoms, noise and losses."""

import json
import pickle

import numpy as np
import pytest
from scipy import stats

import montecarlo as mc
import theory
from montecarlo.engines.local.envelopes import bound_on
from montecarlo.engines.local.surroundings import Surroundings
from tests.support import command, one, sigmas
from theory import Atoms, InputError, Problem, ball, density, load_problem

COUNTS, TILTED = np.arange(60), [[1, 0.6], [0.6, 1]]
FILES = {  # two classes of equal prior, and the Bayes error
    "typed": ('density = "1.5 - x"\nsupport = [0, 1]', 'density = "7"\nsupport = [0, 1]', 7 / 16),
    "bells": ('density = "exp(-x^2/2)"', 'density = "1e20*e^(-(x-2)²/2)"', stats.norm.cdf(-1)),
    "pieces": (
        'density = "3 if 0 < x < 0.5 else 1"\nsupport = [0, 1]',
        'family = "uniform"',
        0.375,
    ),
    "pole": ('density = "1/sqrt(1 - x)"\nsupport = [0, 1]', 'family = "uniform"', 0.375),
    "discs": (
        'family = "ball"\ncenter = [0, 0]',
        'family = "disc"\ncentre = [1, 0]\nradius = 1',
        1 / 3 - 3**0.5 / 4 / np.pi,
    ),
    "nested": (
        'family = "ball"\ncenter = [0, 0, 0]',
        'family = "ball"\ncenter = [0, 0, 0]\nradius = 2',
        1 / 16,
    ),
    "student": (
        f'family = "multivariate_t"\nloc = [0, 0]\nshape = {TILTED}\ndf = 3',
        f'family = "multivariate_t"\nloc = [1.6, 0]\nshape = {TILTED}\ndf = 3',
        stats.t.cdf(-1, 3),
    ),
    "counts": (
        'family = "poisson"\nmu = 2',
        'family = "Poisson"\nmu = 5',
        np.minimum(stats.poisson.pmf(COUNTS, 2), stats.poisson.pmf(COUNTS, 5)).sum() / 2,
    ),
    "bits": (
        'family = "bernoulli"\np = [0.3, 0.3, 0.3]',
        'family = "bernoulli"\np = [0.7, 0.7, 0.7]',
        stats.binom.sf(1, 3, 0.3),
    ),
    "tenths": (
        'values = [0.1, 0.2, 0.3]\nprobabilities = ["1/2", "1/4", "1/4"]',
        "values = [0.2, 0.3, 0.7]",
        0.25,
    ),
    "beside": (
        "[[class.component]]\nweight = 0.5\nvalues = [0, 0.3]\n"
        '[[class.component]]\nweight = 0.5\nfamily = "norm"',
        "[[class.component]]\nweight = 0.2\nvalues = [0.3]\n"
        '[[class.component]]\nweight = 0.8\nfamily = "norm"',
        0.35,
    ),
}
ON_THE_LINE = ["typed", "pieces", "counts", "tenths", "beside"]


def written(folder, first, second='family = "uniform"', top=""):
    text = f"{top}\n[[class]]\nprior = 0.5\n{first}\n[[class]]\nprior = 0.5\n{second}\n"
    (path := folder / "own.toml").write_text(text, "utf-8")
    return path


@pytest.fixture
def load(tmp_path):
    return lambda name: load_problem(written(tmp_path, *FILES[name][:2]))


@pytest.mark.parametrize("name", FILES)
def test_exact_values_and_samples(load, name):
    problem, truth = pickle.loads(pickle.dumps(load(name))), FILES[name][2]
    assert abs(problem.bayes.value - truth) <= problem.bayes.accuracy < 2e-5
    x, y = problem.sample(100_000, 0)
    wrong = problem.posterior(x).argmax(axis=1) != y
    assert abs(wrong.mean() - truth) < 4 * stats.sem(wrong)


@pytest.mark.parametrize("name", ON_THE_LINE)
def test_both_engines_and_the_finite_theory_agree(load, name):
    problem = load(name).but(label_noise=0.1, loss=[[0, 3], [1, 0]])
    for rule, n in (("knn", 3), ("knn:k=4,decide=risk", 12), ("reject:k=3", 200)):
        (exact,) = mc.theory_rows(problem, rule, n=n)
        for engine in ("direct", "local"):
            row = one(problem, rule, n, engine=engine)
            assert (
                max(sigmas(row, exact[rate], exact["accuracy"], rate) for rate in ("error", "risk"))
                < 4
            )
    far = one(problem, "knn", 10**50, k=3)
    assert sigmas(far, far["theory"], 1e-9) < 4


@pytest.mark.parametrize("name", ["discs", "nested", "student"])
def test_local_neighbours_under_a_cover(load, name):
    problem, rng = load(name), np.random.default_rng(0)
    x = problem.sample(20_000, rng)[0] * rng.choice([1, 30], (20_000, 1))
    bound, own = (
        law.density_and_posterior(x)[0] for law in (bound_on(problem.mixture), problem.law)
    )
    assert (bound >= own - 1e-9).all()
    query, rows, n = np.eye(problem.dim)[:1] * 0.995, np.arange(300), 30_000
    whole = [np.linalg.norm(problem.sample(n, rng)[0] - query, axis=1).min() for _ in rows]

    def agreement(n):
        near = Surroundings(problem.mixture, n, query.repeat(300, axis=0), rng).neighbours(rows, 1)
        return stats.ks_2samp(np.linalg.norm(near.take(rows), axis=1), whole).pvalue

    assert agreement(n) > 1e-4 > agreement(3 * n)


@pytest.mark.parametrize("name", ["typed", "discs", "student", "counts", "bits", "beside"])
def test_the_theorems_hold(load, name):
    problem = load(name).but(label_noise=0.2, loss=[[0, 3], [1, 0]])
    some = ["nn-convergence", "nn-limit", "knn-consistent", "edit-limit", "label-noise", "knn-risk"]
    run = mc.verify(some if name == "bits" else (), problem, figures=False)  # all take minutes
    # The classes of `beside` have almost one mean, so least squares is far from its limit.
    rows = [row for row in run.rows() if (name, row["claim"]) != ("beside", "mse-bayes")]
    assert {row["verdict"] for row in rows} - {"skipped"} == {"holds"}, rows


def test_scipys_objects_are_the_files(load):
    student = [stats.multivariate_t([shift, 0], TILTED, 3) for shift in (0, 1.6)]
    for name, classes in {
        "counts": [stats.poisson(2), stats.poisson(5)],
        "student": student,
        "discs": [ball([0, 0]), ball([1, 0], 1)],
        "typed": [density("1.5 - x", (0, 1)), density("7", (0, 1))],
    }.items():
        assert Problem.from_distributions(classes).digest == load(name).digest
    x = np.random.default_rng(0).normal(size=(9, 2))
    np.testing.assert_allclose(load("student").log_densities(x).T, [t.logpdf(x) for t in student])
    listed = [stats.rv_discrete(values=([0, 1], [0.5, 0.5])), stats.Binomial(n=1, p=0.25)]
    assert Problem.from_distributions(listed).bayes.value == pytest.approx(0.375)


def test_an_atom_on_a_linear_rules_cut_goes_to_the_second_class():
    problem = Problem.from_distributions([Atoms([0, 1]), Atoms([1, 2, 3, 4])])
    assert theory.linear_error(problem, [1, -1]).value == 0.25
    assert theory.linear_error(problem, [-1, 1]).value == 0.5 + 0.375


@pytest.mark.parametrize(
    "rule",
    [
        "bayes",
        "knn:k=3",
        "reject:k=3",
        "holdout:ratio=inf,k=3",
        "edit-reject:ratio=inf,k=3",
        "fisher",
        "mse",
    ],
)
@pytest.mark.parametrize("source", ["gaussians:priors=0.7/0.3", "gaussians:priors=0.5/0.3/0.2,d=2"])
def test_noise_and_loss_for_every_rule(source, rule):
    clean = load_problem(source)
    loss = np.arange(1, clean.classes + 1) ** 2 * (1 - np.eye(clean.classes))
    problem = clean.but(label_noise=0.2, loss=loss)
    if rule == "mse" and clean.classes > 2:
        return
    (exact,), (plain,) = mc.theory_rows(problem, rule), mc.theory_rows(clean, rule)
    row = one(problem, rule, 10**12 if "inf" in rule else 50_000)
    assert sigmas(row, exact["error"], 3e-5) < 4
    if rule != "mse":  # even noise shrinks its target, and so leaves its boundary
        assert exact["error"] != pytest.approx(plain["error"], abs=1e-5)
    assert sigmas(row, exact["risk"], 1e-4, "risk") < 4
    assert (row["bayes_risk"], row["excess"]) == (exact["bayes_risk"], row["error"] - row["bayes"])
    assert rule != "bayes" or exact["risk"] == pytest.approx(exact["bayes_risk"])


def test_noise_reaches_a_users_rule_and_editing():
    source = "flat:posterior=1/0,label_noise=0.3,loss=0/2/1/0"
    own = one(source, "sklearn.neighbors:KNeighborsClassifier:n_neighbors=1", 200, se=3e-3)
    assert max(sigmas(own, 0.3), sigmas(own, 0.6, measure="risk")) < 4
    assert sigmas(one(source, "wilson", 200), 0.58, measure="kept") < 4


def test_theory_with_no_rule_answers_the_homework():
    line = "theory --problem triangular --n 3 --format json"
    rows = {row["quantity"]: row for row in json.loads(command(*line.split()).stdout)}
    values = [row["value"] for row in rows.values()]
    assert values == pytest.approx([1 / 4, 1 / 3, 1 / 4, 3 / 8, 47 / 120])
    assert (rows["1-NN error"]["n"], rows["Bayes error"]["formula"][:4]) == (3, "P* =")
    noisy = mc.theory_rows("ripley:label_noise=0.1")[-1]
    assert noisy["value"] == pytest.approx(0.2041, abs=5e-5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('density = "2x"', "each product with"),
        ('density = "y"', "the variable is x"),
        ('density = "x % 2"', "the operators are"),
        ("density = \"__import__('os').getcwd()\"", "not one of the functions"),
        ('density = "x.real"', "Attribute is not available"),
        ('density = "exp(x, x)"', "takes 1 argument"),
        ('density = "9^9^9^9"', "power is too large"),
        (f'density = "{"9" * 400}"', "too large"),
        (f'density = "{"(" * 300}x{")" * 300}"', "nested too deeply"),
        (f'density = "{"-" * 900}x"', "nested too deeply"),
        (f'density = "{"x+" * 10**5}x"', "1,000 characters"),
        ('density = "x"\nsupport = [-1, 1]', "negative at"),
        ('density = "sqrt(x)"\nsupport = [-1, 1]', "undefined"),
        ('density = "1/x"\nsupport = [0, 1]', "infinite"),
        ('density = "1"\nsupport = [0, inf]', "infinite"),
        ('density = "0"\nsupport = [0, 1]', "integral is 0"),
        ('density = "x"\nsupport = [1, 0]', "two rising numbers"),
        ('density = "x"\nfamily = "norm"', "needs one of"),
        ("values = [0, 1]\nprobabilities = [0.5, 0.4]", "sum to 0.9"),
        ("values = [0, 1]\nprobabilities = [1]", "2 values but 1"),
        ('family = "ball"\ncenter = [0]\nradius = -1', "radius must be"),
        ('family = "poisson"\nmu = -1', "invalid parameters"),
        ('family = "zipf"\na = 1.5', "spreads over more than"),
        (f'family = "bernoulli"\np = {[0.5] * 40}', "atoms"),
        ('family = "norm"\nloss = [[0, 1], [1, 0]]', "at the top of the file"),
        ("loss = [[0, 1]]", "a row of 2 numbers for each"),
        ("loss = [[0, -1], [1, 0]]", "not negative"),
        ("label_noise = 10", "a chance from 0"),
    ],
    ids=lambda text: text[:24],
)
def test_bad_input_gets_one_line(tmp_path, text, cause):
    at_the_top = text.startswith(("loss", "label"))
    path = written(tmp_path, 'family = "norm"', top=text) if at_the_top else written(tmp_path, text)
    with pytest.raises(InputError, match=cause) as error:
        load_problem(path)
    assert "\n" not in str(error.value) and len(str(error.value)) < 500
