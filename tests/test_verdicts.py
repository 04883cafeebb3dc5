"""The verdict rule, and conjectures and problems on which it is easy to get wrong."""

import numpy as np
import pytest

import montecarlo as mc
import theory
from montecarlo.claims.verdicts import Tolerance, overall
from montecarlo.engines.estimate import Estimate
from tests.support import REFERENCE
from theory import Problem, load_problem


@pytest.mark.parametrize(
    ("measured", "bias", "verdicts"),
    [
        (Estimate(0.2005, 1e-5), 0, "holds holds holds"),
        (Estimate(0.2, 1e-2), 0, "inconclusive inconclusive inconclusive"),
        (Estimate(0.201, 1e-5), 0, "inconclusive inconclusive holds"),
        (Estimate(0.202, 1e-5), 0, "refuted refuted holds"),
        (Estimate(0.202, 1e-5), 5e-4, "refuted refuted holds"),
        (Estimate(0.202, 1e-5), 2e-3, "not-converged not-converged holds"),
        (Estimate(0.2005, 1e-5), 7e-4, "not-converged not-converged holds"),
        (Estimate(0.3, 1e-5), np.inf, "not-converged not-converged not-converged"),
        (Estimate(0.2, 1e-2), np.inf, "not-converged not-converged not-converged"),
        (Estimate(0.2, 1e-5), Estimate(0, 1e-3), "inconclusive inconclusive inconclusive"),
        (Estimate(np.nan, 1e-5), 0, "inconclusive inconclusive inconclusive"),
    ],
)
def test_the_rule(measured, bias, verdicts):
    reading = mc.Reading("", measured, 1e-3, bias)
    checks = reading.equals(0.2), reading.at_most(0.2), reading.at_least(0.2)
    assert [check.verdict(1) for check in checks] == verdicts.split()


def test_intervals_widen_with_comparisons_and_looks():
    fixed, stopped = (mc.Reading("", Estimate(0, 4e-4, looks=n), 1e-3).equals(0) for n in (0, 10))
    assert fixed.verdict(1) == "holds"
    assert fixed.verdict(100) == stopped.verdict(1) == overall([], 1)[0] == "inconclusive"


def test_tolerances_scale():
    assert Tolerance.of(1e-12, 1e-4).at(0.3) == pytest.approx(2e-13, rel=1e-9, abs=0)
    assert Tolerance.of(0, 1e-4).at(1e-6) == pytest.approx(5e-8, rel=1e-9, abs=0)
    assert Tolerance.of(0, 1e-4).at(0.3) == Tolerance.of(0.1, 1e-4).at(0.3) == 1e-4


def judged(problem, rule, state, effect=lambda problem: 0, **options):
    """The verdict on `state(reading, P*)` for every reading of a limit."""

    def conjecture(lab):
        own = lab.problem(problem)
        for reading in lab.limit(own, rule, effect=effect(own), **options):
            yield state(reading, own.bayes.value)

    return mc.verify(conjecture).rows()[0]["verdict"]


def is_bayes(reading, bayes):
    return reading.equals(bayes)


def gap_to_bayes(problem):
    return problem.expect(theory.nn_error).value - problem.bayes.value


@pytest.mark.parametrize("d", [24, 50])
def test_a_limit_is_reached_in_many_dimensions(d):
    assert judged(f"ringnorm:d={d}", "knn", lambda r, bayes: r.at_least(2 * bayes)) == "refuted"


def test_a_limit_beyond_any_n_is_not_converged():
    assert judged("ringnorm:d=400,shift=0", "knn", lambda r, bayes: r.at_least(1e-4)) != "holds"
    problem = Problem.from_distributions(
        [theory.distributions.Gaussian(np.zeros(300), v) for v in (1, 1.2)]
    )
    assert mc.verify("nn-limit", problem, figures=False).rows()[0]["verdict"] == "not-converged"


def test_a_small_rate_is_judged_on_its_own_scale():
    assert judged("gaussians:shift=9.5", "knn", is_bayes, gap_to_bayes) == "refuted"
    assert judged("gaussians:shift=7.5", "knn", is_bayes) == "refuted"
    assert judged("gaussians:shift=20", "knn", is_bayes) == "inconclusive"


@pytest.mark.parametrize(("shift", "verdict"), [(7.5, "refuted"), (20, "inconclusive")])
def test_a_rule_at_one_n_is_judged_on_its_own_scale(shift, verdict):
    def conjecture(lab):
        problem = lab.problem(f"gaussians:shift={shift}")
        yield lab.read(problem, "knn", 1000).at_most(problem.bayes.value)

    assert mc.verify(conjecture).rows()[0]["verdict"] == verdict


@pytest.mark.parametrize("posterior", ["0.51/0.49", "0.501/0.499"])
def test_a_linear_rule_on_a_plateau_is_not_taken_for_its_limit(posterior):
    verdict = judged(f"flat:posterior={posterior},d=8", "fisher", is_bayes, gap_to_bayes)
    assert verdict in ("holds", "not-converged")


def test_limits_of_rules_on_whole_samples():
    assert judged("fukunaga-ilambda", "fisher", is_bayes) == "refuted"
    assert judged("gaussians", "multiedit", is_bayes) == "refuted"
    assert judged("gaussians:d=12", "wilson", is_bayes) == "not-converged"
    assert judged("gaussians", "perceptron:passes=2", is_bayes) == "not-converged"


@pytest.mark.parametrize(
    ("name", "file"),
    [("edit-limit", "sliver"), ("knn-even", "poles"), ("reject-chow", "peaked-risk")],
)
def test_true_theorems_on_awkward_problems(name, file):
    (row,) = mc.verify(name, REFERENCE / f"{file}.toml", figures=False).rows()
    assert (row["verdict"], row["problems"]) == ("holds", file)


@pytest.mark.parametrize("file", ["three-classes", "five-dimensions"])
def test_the_main_job(file, tmp_path):
    run = mc.verify(problem=REFERENCE / f"{file}.toml")
    assert {row["verdict"] for row in run.rows()} == {"holds", "skipped"}
    assert f"Tried on {file}." in mc.write_report(run, tmp_path).with_suffix(".md").read_text()


def test_a_problem_from_a_sampler_gets_every_verdict(tmp_path):
    known = load_problem("gaussians")
    run = mc.verify(problem=Problem.from_sampler(known.sample, known.posterior))
    assert {row["verdict"] for row in run.rows()} == {"holds", "skipped"}
    assert sum(row["verdict"] == "holds" for row in run.rows()) == 17
    assert "montecarlo.verify('nn-limit', problem, seed=0)" in (
        mc.write_report(run, tmp_path).with_suffix(".md").read_text()
    )
