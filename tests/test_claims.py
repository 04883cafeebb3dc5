import ast
import re
from string import Formatter

import pytest

import montecarlo as mc
from montecarlo.claims import CLAIMS, SECTIONS
from montecarlo.claims.verdicts import WORST_FIRST
from montecarlo.language import catalogue, lessons
from tests.support import REFERENCE, ROOT
from tests.test_awkward_problems import restated


@pytest.fixture(scope="module")
def run():
    return mc.verify()


@pytest.mark.parametrize("name", CLAIMS)
def test_each_claim_comes_out_as_expected(run, name):
    (outcome,) = (each for each in run.outcomes if each.claim.name == name)
    assert outcome.verdict == outcome.claim.expected, outcome.reason
    assert len(outcome.claim.paragraphs) == 3


@pytest.mark.parametrize("name", [name for name in CLAIMS if not name.startswith("myth")])
def test_a_slightly_wrong_statement_is_refuted(run, name):
    """Move each stated value to three tolerances past what was measured."""
    (outcome,) = (each for each in run.outcomes if each.claim.name == name)
    for check in outcome.checks:
        width = 6 * check.excess.se + check.bias(run.comparisons)
        step = 3 * check.tolerance + width * (check.relation != "=")
        start = check.stated.value if check.relation == "=" else check.reading.estimate.value
        wrong = restated(check, start + (-step if check.relation == "≤" else step))
        assert wrong.verdict(run.comparisons) == "refuted", check.reading.label


def test_tolerances_on_error_rates_are_within_the_limits(run):
    for check in (check for outcome in run.outcomes for check in outcome.checks):
        if engine := re.search(r", (direct|local)[^;]*$", check.reading.label):
            assert check.tolerance <= {"direct": 1e-3, "local": 1e-4}[engine[1]]


def test_each_claim_that_takes_a_problem_counts_errors_on_it():
    run = mc.verify(problem=REFERENCE / "peaked-risk.toml", figures=False)
    for outcome in (outcome for outcome in run.outcomes if outcome.verdict != "skipped"):
        labels = [check.reading.label for check in outcome.checks]
        assert outcome.verdict == "holds", outcome.reason
        assert outcome.problems[0] == "peaked-risk"
        assert any(re.match("peaked-risk: .*counted|neighbour", text) for text in labels), labels


def test_claims_that_do_not_apply_are_skipped():
    rows = mc.verify(["knn-even", "myth-wilson", "nn-finite"], "shared-interval").rows()
    assert [row["verdict"] for row in rows] == ["skipped"] * 3
    assert "two classes" in rows[0]["reason"]


def test_the_whole_report(run, tmp_path):
    page = mc.write_report(run, tmp_path).read_text()
    figures = [figure.name for outcome in run.outcomes for figure in outcome.figures]
    assert all(outcome.figures for outcome in run.outcomes)
    assert page.count('src="data:image/png') == len(figures)
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert "$" not in page
    for name in figures:
        assert len((tmp_path / "figures" / f"{name}.csv").read_text().splitlines()) > 2
        assert (tmp_path / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    assert sum(path.stat().st_size for path in tmp_path.rglob("*.*")) < 150_000 * len(figures)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_every_claim_and_section_is_taught(language):
    taught = lessons(language)
    assert taught["claims"].keys() == CLAIMS.keys()
    assert all(lesson["title"] and lesson["why"] for lesson in taught["claims"].values())
    assert taught["sections"].keys() == SECTIONS.keys()
    assert taught["terms"].keys() == lessons("en")["terms"].keys()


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
