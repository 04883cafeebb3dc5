import ast
import re
from dataclasses import replace
from string import Formatter

import numpy as np
import pytest

import montecarlo as mc
import theory
from montecarlo.claims import CLAIMS, SECTIONS, Reading, k_nearest, nearest
from montecarlo.claims.verdicts import WORST_FIRST, overall
from montecarlo.engines.estimate import Estimate
from montecarlo.language import catalogue
from tests.support import ROOT


@pytest.fixture(scope="module")
def run():
    return mc.verify()


@pytest.mark.parametrize(
    ("measured", "settled", "verdicts"),
    [
        (Estimate(0.2005, 1e-5), True, "holds holds holds"),
        (Estimate(0.2, 1e-2), True, "inconclusive inconclusive inconclusive"),
        (Estimate(0.201, 1e-5), True, "inconclusive inconclusive holds"),
        (Estimate(0.202, 1e-5), True, "refuted refuted holds"),
        (Estimate(0.198, 1e-5), False, "not-converged holds not-converged"),
        (Estimate(np.nan, 1e-5), True, "inconclusive inconclusive inconclusive"),
    ],
)
def test_the_verdict_rules(measured, settled, verdicts):
    reading = Reading("", measured, 1e-3, settled)
    checks = reading.equals(0.2), reading.at_most(0.2), reading.at_least(0.2)
    assert [check.verdict(1) for check in checks] == verdicts.split()


def test_intervals_widen_with_comparisons_and_looks():
    fixed, stopped = (Reading("", Estimate(0, 4e-4, looks=n), 1e-3).equals(0) for n in (0, 10))
    assert [fixed.verdict(1), fixed.verdict(100), stopped.verdict(1)] == [
        "holds",
        *["inconclusive"] * 2,
    ]
    assert overall([]) == "inconclusive"


@pytest.mark.parametrize("name", CLAIMS)
def test_each_claim_comes_out_as_expected(run, name):
    (outcome,) = (each for each in run.outcomes if each.claim.name == name)
    assert outcome.verdict == outcome.claim.expected, outcome.reason
    assert len(outcome.claim.paragraphs) == 3


@pytest.mark.parametrize("name", [name for name in CLAIMS if not name.startswith("myth")])
def test_a_slightly_wrong_statement_is_refuted(run, name):
    """Move each stated value to three tolerances past what was measured."""
    (outcome,) = (each for each in run.outcomes if each.claim.name == name)
    verdicts = []
    for check in outcome.checks:
        step = 3 * check.reading.tolerance + 6 * check.excess.se * (check.relation != "=")
        start = check.stated.value if check.relation == "=" else check.reading.estimate.value
        wrong = replace(check.stated, value=start + (-step if check.relation == "≤" else step))
        verdicts.append(check._replace(stated=wrong).verdict(run.comparisons))
    assert set(verdicts) <= {"refuted", "not-converged"}
    assert overall(verdicts) == "refuted"


def test_tolerances_on_error_rates_are_within_the_limits(run):
    for check in (check for outcome in run.outcomes for check in outcome.checks):
        if engine := re.search(r", (direct|local)[^;]*$", check.reading.label):
            assert check.reading.tolerance <= {"direct": 1e-3, "local": 1e-4}[engine[1]]


@pytest.mark.parametrize(
    ("name", "home", "formula", "factor"),
    [
        ("nn-limit", theory, "nn_error", 1.002),
        ("knn-even", k_nearest, "knn_error", 1.002),
        ("cover-hart-upper-tight", theory, "cover_hart", 0.998),
        ("nn-finite", nearest, "triangular_nn_error", 1.01),
        ("reject-rates", theory, "reject_rates", 1.003),  # the control variate is then wrong too
    ],
)
def test_a_slightly_wrong_formula_is_refuted(monkeypatch, name, home, formula, factor):
    from montecarlo.engines.cell import _limit

    right = getattr(home, formula)
    monkeypatch.setattr(home, formula, lambda *args: factor * right(*args))
    _limit.cache_clear()
    try:
        assert (
            mc.verify(name, None if "-tight" in name or "finite" in name else "gaussians")
            .outcomes[0]
            .verdict
            == "refuted"
        )
    finally:
        _limit.cache_clear()


def test_a_curve_that_has_stopped_moving_is_not_a_limit():
    (outcome,) = mc.verify("knn-consistent", "ringnorm:d=50,shift=0").outcomes
    assert outcome.verdict == "not-converged"


def test_claims_that_do_not_apply_are_skipped():
    rows = mc.verify(["knn-even", "myth-wilson", "nn-finite"], "shared-interval").rows()
    assert [row["verdict"] for row in rows] == ["skipped"] * 3
    assert "two classes" in rows[0]["reason"]


def test_the_whole_report(run, tmp_path):
    page = mc.write_report(run, tmp_path).read_text()
    figures = [figure.name for outcome in run.outcomes for figure in outcome.figures]
    assert page.count('src="data:image/png') == len(figures)
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert "$" not in page
    for name in figures:
        assert len((tmp_path / "figures" / f"{name}.csv").read_text().splitlines()) > 2
        assert (tmp_path / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    assert sum(path.stat().st_size for path in tmp_path.rglob("*.*")) < 3e6


def test_everything_has_its_chinese():
    phrases = {*SECTIONS, *WORST_FIRST, "Your own claims"}
    for path in (ROOT / "montecarlo").rglob("*.py"):
        calls = (n for n in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(n, ast.Call))
        texts = (call.args[0] for call in calls if getattr(call.func, "id", "") == "tr")
        phrases |= {text.value for text in texts if isinstance(text, ast.Constant)}
    for path in (ROOT / "montecarlo").rglob("*.jinja"):
        phrases |= set(map(ast.literal_eval, re.findall(r'tr\(("[^"]*")', path.read_text("utf-8"))))
    chinese = catalogue("zh")
    assert chinese["phrases"].keys() == phrases
    for english, translated in chinese["phrases"].items():
        assert (
            len(
                {
                    frozenset(part[1:3] for part in Formatter().parse(t) if part[1])
                    for t in (english, translated)
                }
            )
            == 1
        )
    assert {name: text.count("\n\n") for name, text in chinese["claims"].items()} == dict.fromkeys(
        CLAIMS, 2
    )
