import numpy as np
import pytest
from scipy import stats
from scipy.stats import multivariate_normal as normal

import montecarlo as mc
import theory
from montecarlo.claims import FOR_A_WITNESS
from montecarlo.engines.cell import Precision
from montecarlo.engines.local.polygons import polygon_over
from montecarlo.engines.local.surroundings import Surroundings
from montecarlo.engines.starvation import Shortage
from montecarlo.rules.knn import KNN
from montecarlo.sweeps import sweep_rows
from tests import naive
from tests.support import REFERENCE, name_of, one, reference_values, sigmas
from theory import InputError, Problem, load_problem
from theory.distributions import Mixture, axis
from theory.distributions.proposal import Weighted, for_queries
from theory.nearest import gaussian_gap, triangular_gap
from theory.problems import BUILT_IN

SLANTED = normal([1, 0, 0], [[1, 0.9, 0], [0.9, 1, 0.1], [0, 0.1, 0.3]])
AWKWARD = [
    Problem.from_distributions([SLANTED, normal([0, 0, 0], [4, 0.01, 1])], name="slanted"),
    Problem.from_distributions(
        [
            [(0.5, stats.triang([0.5, 0, 1], scale=2)), (0.5, SLANTED)],
            stats.uniform([0.5, 0, 3], [1, 1e-3, 1]),
        ],
        name="boxes",
    ),
    Problem.from_distributions(
        [normal([0, 0]), normal([1, 0], 1e-8), stats.trapezoid([0.2, 0], 0.6)], name="needle"
    ),
    Problem.from_distributions(
        [stats.cauchy(), stats.gamma(0.5), stats.beta(2, 3)], [0.5, 0.3, 0.2], "line"
    ),
]
ANY_FAMILY = [
    Problem.from_distributions([stats.t(3, np.zeros(8)), stats.t(3, np.full(8, 0.6))], name="t"),
    Problem.from_distributions(
        [stats.beta([0.1] * 2, 0.1), stats.beta([0.2] * 2, 0.2)], name="poles"
    ),
    Problem.from_distributions(
        [normal(np.zeros(6), 2), stats.laplace(np.full(6, 0.5))], name="two"
    ),
]


def assert_matches(found, row):
    for rate, value in row["rates"].items():
        assert sigmas(found, value, float(row["uncertainty"]), rate) < 4


@pytest.mark.parametrize(
    "row", list(reference_values(lambda r: 0 < (r["n"] or 0) <= 2e5)), ids=name_of
)
def test_reference_values_directly(row):
    se = 1e-4 if row["rule"] in ("fisher", "mse") else 8e-4
    assert_matches(
        one(row["path"], row["rule"], row["n"], engine="direct", se=se, **row["options"]), row
    )


@pytest.mark.parametrize("se", [4e-4, pytest.param(2e-5, marks=pytest.mark.calibration)])
@pytest.mark.parametrize(
    "row", list(reference_values(lambda r: r["n"] and r["how"] != "simulation")), ids=name_of
)
def test_reference_values_locally(row, se):
    se = se if row["n"] < 10**6 else min(se, 4e-5)
    assert_matches(
        one(row["path"], row["rule"], row["n"], engine="local", se=se, **row["options"]), row
    )


@pytest.mark.parametrize(
    "row",
    list(
        reference_values(
            lambda r: not r["n"] and r["rule"] != "bayes" and "fukunaga" not in r["problem"]
        )
    ),
    ids=name_of,
)
def test_reference_limits_locally(row):
    assert_matches(one(row["path"], row["rule"], 10**12, **row["options"]), row)


@pytest.mark.parametrize("problem", [*map(load_problem, BUILT_IN), *AWKWARD], ids=repr)
def test_the_engines_agree(problem):
    direct, local = (
        sweep_rows(problem, "knn", [10, 100, 10**4], k=[1, 4], engine=engine, se=1.5e-3)
        for engine in ("direct", "local")
    )
    for a, b in zip(direct, local, strict=True):
        assert sigmas(a, b["error"], b["error_se"]) < 4


@pytest.mark.parametrize("n", [3, 40, 2000])
@pytest.mark.parametrize(
    "problem", [*AWKWARD, load_problem("triangular:d=6"), load_problem("ringnorm")], ids=repr
)
def test_local_neighbours_are_those_of_a_whole_sample(problem, n):
    """About one query, the third neighbour's distance and direction; a wrong n must be seen."""
    rng, count = np.random.default_rng(0), 1200
    query, rows = problem.sample(1, rng)[0], np.arange(count)
    offsets = (problem.sample(n, rng)[0] - query for _ in rows)
    whole = np.array([v[np.argsort(np.sum(v * v, axis=1))[2]] for v in offsets])

    def agreement(n):
        neighbours = Surroundings(problem.mixture, n, query.repeat(count, axis=0), rng).neighbours(
            rows, 1
        )
        *_, third = (neighbours.take(rows) for _ in range(3))
        views = (lambda v: np.linalg.norm(v, axis=1), lambda v: v[:, 0], lambda v: v[:, -1])
        return min(stats.ks_2samp(view(third), view(whole)).pvalue for view in views)

    assert agreement(n) > 1e-5 > agreement(2 * n)


@pytest.mark.parametrize("engine", ["direct", "local"])
def test_small_cases_with_known_answers(engine):
    found = one("triangular", "knn", 3, engine=engine, se=5e-4)
    assert sigmas(found, 0.391667) < 4 < sigmas(found, 1 / 3 + 1 / 20)
    for posterior in ("0.8/0.2", "0.2/0.8"):
        assert sigmas(one(f"flat:posterior={posterior}", "knn", 500, k=2, engine=engine), 0.32) < 4
    everyone = theory.finite_knn_error(load_problem("gaussians"), 5, 5).value
    assert sigmas(one("gaussians", "knn", 5, k=5, engine=engine), everyone) < 4


def test_many_classes_and_large_k_locally():
    for problem, k in (("gaussians:classes=10,shift=0.5", 25), ("gaussians", 301)):
        exact = theory.finite_knn_error(load_problem(problem), 10**9, k).value if k > 25 else None
        found = one(problem, "knn", 10**9, k=k, engine="local")
        assert sigmas(found, exact or found["theory"]) < 4


def test_a_wrong_control_variate_changes_nothing():
    class Wrong(KNN):
        is_users = False

        def settled(self, eta, problem):
            return eta**2

    found = one("gaussians", Wrong, 10**12, engine="local", se=5e-4)
    assert sigmas(found, 0.2247997546) < 4 < sigmas(found, found["theory"])


@pytest.mark.parametrize(
    ("problem", "n", "k", "m"), [("gaussians:shift=1", 3, 1, 2), ("ripley", 6, 3, 1)]
)
def test_independent_editing_against_its_twin(problem, n, k, m):
    problem, rng, errors = load_problem(problem), np.random.default_rng(0), []
    for _ in range(2500):
        (x, y), queries = naive.independent_holdout(problem, n, k, m, rng), problem.queries(10, rng)
        decided = y[naive.nearest(x, queries, 1)[:, 0]] if len(y) else np.arange(10) % 2
        errors.append(np.mean(1 - problem.posterior(queries)[np.arange(10), decided]))
    found, unedited = sweep_rows(problem, "holdout", n, k=k, m=[m, 0], ratio="inf")
    assert sigmas(found, np.mean(errors), stats.sem(errors)) < 4
    assert sigmas(unedited, np.mean(errors), stats.sem(errors)) > 4


def test_the_deepest_editing_that_is_promised():
    for k, m in ((1, 5), (5, 3)):
        found = one(
            "gaussians:classes=3", "holdout", 10**12, k=k, m=m, ratio="inf", repeats=2, queries=20
        )
        assert sigmas(found, found["theory"]) < 4


@pytest.mark.parametrize("engine", ["direct", "local"])
def test_a_bare_majority_is_knn(engine):
    work = {"k": 5, "engine": engine, "repeats": 20, "queries": 500}
    knn, reject = sweep_rows("ripley", ["knn", "reject"], 100, quorum=3, **work)
    assert reject["error"] == pytest.approx(knn["error"], abs=1e-8)
    assert reject["reject"] == pytest.approx(0, abs=1e-8)


def test_the_error_among_accepted_queries():
    row = one("flat", "reject", 1000, k=2, quorum=2, engine="direct")
    assert sigmas(row, 0.16 / 0.68, measure="accepted_error") < 4


def test_collapsed_samples_are_counted_and_scored():
    """Of two points, Wilson's rule keeps both if they agree, and else neither."""
    row = one("flat", "wilson", 2, repeats=4000, queries=1)
    assert row["collapsed"] == 4000  # each holds one class, or ends with no survivor
    assert one("separable:margin=9", "wilson", 200, repeats=50, queries=1)["collapsed"] == 0
    assert sigmas(row, 0.64 * 0.2 + 0.04 * 0.8 + 0.32 * 0.5) < 4
    assert sigmas(row, 0.68, measure="kept") < 4
    for rule in ("fisher", "mse", "perceptron", "fewest-errors", "sklearn.naive_bayes:GaussianNB"):
        row = one("flat", rule, 1, repeats=4000, queries=1)
        assert row["collapsed"] == 4000
        assert sigmas(row, 0.32) < 4


def test_fixed_class_counts():
    row = one("flat:posterior=0.5/0.5", "fisher", 2, fixed_counts=True, repeats=500, queries=1)
    assert (row["collapsed"], row["counts"]) == (0, "fixed")


def test_a_linear_machine_is_scored_on_queries():
    row = one("gaussians:classes=3,d=2", "fisher", 20_000, se=5e-4)
    assert row["theory"] == pytest.approx(row["bayes"], abs=1e-6)
    assert sigmas(row, row["bayes"]) < 4


def test_an_error_curve_gives_the_true_limit_and_not_the_formula():
    predicted = mc.ErrorCurve.measure("holdout", 1, 20_000, se=5e-4).predict(
        "flat:posterior=0.78/0.22"
    )
    row = one("flat:posterior=0.78/0.22", "holdout", 20_000, se=4e-4)
    assert sigmas(row, predicted.value, predicted.se) < 4 < sigmas(row, row["theory"])


def test_auto_takes_the_cheaper_engine():
    rows = sweep_rows("fukunaga-ii", "knn", [100, 10**12], repeats=2, queries=1000)
    assert [row["engine"] for row in rows] == ["direct", "local"]


@pytest.mark.parametrize(
    ("problem", "rule", "options", "cause"),
    [
        ("gaussians", "wilson", {"engine": "local"}, "serves knn and reject"),
        ("gaussians", "holdout", {"engine": "local"}, "ratio inf"),
        ("gaussians", "edit-reject", {"engine": "local"}, "ratio inf"),
        ("gaussians", "holdout", {"engine": "direct", "ratio": "inf"}, "needs the local engine"),
        ("gaussians", "holdout", {"ratio": "inf", "m": 20}, "would cost about .* draws"),
        (
            Problem.from_distributions([stats.t([2, 2]), stats.t([3, 3])]),
            "knn",
            {"engine": "local"},
            "Gaussians",
        ),
    ],
)
def test_an_engine_says_what_it_cannot_serve(problem, rule, options, cause):
    with pytest.raises(InputError, match=cause):
        one(problem, rule, 100, **options)


def test_the_fast_generator_is_numpys():
    ours, theirs = Precision().stream(), np.random.Generator(Precision().stream().bit_generator)
    np.testing.assert_allclose(
        ours.standard_normal(out=np.empty(9999)), theirs.standard_normal(9999)
    )


def test_the_finite_theory_with_a_pole_in_a_density():
    problem = Problem.from_distributions([stats.gamma(0.5), stats.lognorm(1)])
    exact = theory.finite_knn_error(problem, 10)
    assert exact.accuracy < 1e-6
    assert sigmas(one(problem, "knn", 10, se=3e-4), exact.value) < 4


@pytest.mark.parametrize(
    ("d", "n", "k"),
    [(4, 10**16, 1), (4, 10**16, 3), (20, 10**60, 1), (50, 10**100, 1), (50, 10**100, 5)],
)
def test_the_gap_at_huge_n_is_its_leading_term(d, n, k):
    row = one(f"gaussians:d={d}", "knn", n, k=k, repeats=2, queries=60_000)
    assert row["n"] == n
    assert sigmas(row, row["theory"] + gaussian_gap(n, d, 2, k)) < 4 < sigmas(row, row["theory"])


def test_the_leading_terms_against_their_checked_values():
    assert [gaussian_gap(1, 4, 2, k) for k in (1, 3)] == pytest.approx([0.2338, 0.1922], abs=5e-5)
    assert [triangular_gap(1, d) for d in (1, 2, 3)] == pytest.approx(
        [1.5, 1 / np.pi, 0.2041], abs=5e-5
    )


@pytest.mark.parametrize("problem", [*map(load_problem, BUILT_IN), *AWKWARD, *ANY_FAMILY], ids=repr)
def test_every_problem_reaches_its_limit(problem):
    rough = problem.with_effort(FOR_A_WITNESS)
    row = one(rough, "knn", 1e100, k=2, repeats=2, queries=500)
    assert row["n"] == 10**100
    assert sigmas(row, row["theory"], 1e-9) < 4


@pytest.mark.parametrize("problem", ANY_FAMILY, ids=repr)
def test_the_engines_agree_on_any_family(problem):
    problem = problem.with_effort(FOR_A_WITNESS)
    direct, local = (one(problem, "knn", 10**4, engine=e, se=7e-4) for e in ("direct", "local"))
    assert sigmas(direct, local["error"], local["error_se"]) < 4 < sigmas(local, local["theory"])


@pytest.mark.parametrize("engine", ["direct", "local"])
@pytest.mark.parametrize("n", [290, 2000])
def test_samples_that_lack_a_rare_class_are_drawn_on_purpose(engine, n):
    row = one(REFERENCE / "rare-class.toml", "knn", n, engine=engine, repeats=10, queries=2000)
    assert sigmas(row, 0.01 * 0.99**n) < 4
    assert row["error_se"] < 0.05 * row["error"]


@pytest.mark.parametrize("share", [0, 0.03, 0.5, 0.97, 1])
def test_thinned_queries_stand_for_all(share):
    """This share of the queries lies in the starved class."""
    mixture, rng = load_problem("gaussians:shift=20").mixture, np.random.default_rng(0)
    inside = rng.random(3000 * 120) < share
    x = rng.standard_normal((len(inside), 1)) + mixture.components[1].mean * inside[:, None]
    x += mixture.components[0].mean * ~inside[:, None]
    queries = Weighted(x, np.empty(0), mixture.posterior(x))
    some, weights, eta = Shortage(mixture, 9, 1, (0, 1)).thinned(
        queries, np.tile([9, 0], (3000, 1))
    )
    np.testing.assert_array_equal(eta, mixture.posterior(some))
    kept = (weights * eta[:, 1].round()).reshape(3000, 30).mean(axis=1)
    np.testing.assert_allclose(kept, inside.reshape(3000, 120).mean(axis=1))
    np.testing.assert_allclose(weights.reshape(3000, 30).mean(axis=1), 1)


def test_a_starved_sample_with_many_queries():
    """Three classes far apart: one with too few points for a majority of 3 loses its queries."""
    problem = Problem.from_distributions([stats.norm(c) for c in (0, 50, 110)], [0.6, 0.3, 0.1])
    row = one(problem, "knn", 60, k=3, engine="direct", repeats=300, queries=400)
    exact = sum(prior * stats.binom.cdf(1, 60, prior) for prior in (0.6, 0.3, 0.1))
    assert sigmas(row, exact) < 4
    assert row["error_se"] < 0.02 * exact


def test_no_query_is_spent_on_an_overlap_that_has_no_weight():
    weights = for_queries(load_problem("gaussians:shift=60").mixture).probe.weights
    assert np.mean(weights > 0) > 0.9


@pytest.mark.parametrize("engine", ["direct", "local"])
def test_queries_in_a_sliver_are_drawn_on_purpose(engine):
    row = one(REFERENCE / "sliver.toml", "knn", 10**6, engine=engine, repeats=8, queries=5000)
    exact = theory.finite_knn_error(load_problem(REFERENCE / "sliver.toml"), 10**6).value
    assert sigmas(row, exact) < 4 < sigmas(row, 0)


def test_points_that_round_to_a_pole_have_its_posterior():
    row = one(REFERENCE / "poles.toml", "knn", 10**4, k=2, engine="direct", se=3e-4)
    assert sigmas(row, 0.45265) < 4 < sigmas(row, 0.4558)


@pytest.mark.parametrize("rule", ["knn", "wilson", "multiedit", "condense"])
def test_samples_of_one_class_count_as_collapsed(rule):
    row = one("flat:posterior=0.95/0.05", rule, 10)
    assert row["collapsed"] / row["samples"] == pytest.approx(0.95**10, abs=0.06)


@pytest.mark.parametrize(
    ("problem", "rule"),
    [("flat", "fisher:threshold=midpoint"), ("fukunaga-i4i", "fisher"), ("fukunaga-i4i", "mse")],
)
def test_a_linear_rule_that_noise_decides_has_no_limit(problem, rule):
    row = one(problem, rule, 100, repeats=10, queries=10)
    assert (row["theory"], row["theory_applies"]) == (None, False)


def test_a_pole_too_weak_to_see_has_a_finite_bound():
    weak = axis("beta", 0.09, 0.993)
    pieces, x = polygon_over(weak).pieces, 1 - np.geomspace(1e-12, 0.9, 500)
    assert np.sum(np.diff(pieces[:, :2]).T * pieces[:, 2:].mean(axis=1)) < 1.1
    assert (polygon_over(weak).log_density(x) >= weak.log_density(x) - 1e-6).all()


@pytest.mark.parametrize("name", ["gaussians", "fukunaga-ii", "triangular:d=3"])
def test_another_processors_rounding_changes_no_draw(name, monkeypatch):
    def run():
        return one(name, "knn", 100, engine="local", repeats=4, queries=4000)["error"]

    def combine(*args):
        log_density, eta = exact(*args)
        return log_density + 4e-16 * np.sin(np.arange(len(eta))), eta

    first, exact = run(), Mixture.combine
    monkeypatch.setattr(Mixture, "combine", combine)
    assert run() == pytest.approx(first, abs=1e-12)
