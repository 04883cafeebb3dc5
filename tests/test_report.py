import html
import re

import pytest

import montecarlo as mc
from montecarlo.claims import Reading
from montecarlo.claims.evidence import Figure
from tests.test_plotting import needs_cjk
from theory import InputError, Problem, load_problem


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_nothing_of_the_users_is_lost(tmp_path):
    mc.write_report(mc.verify("nn-boundary"), tmp_path)
    (tmp_path / "figures" / "mine.png").write_text("mine")
    (tmp_path / "report.md").write_text("my edits")
    mc.write_report(mc.verify("mse-fisher"), tmp_path)
    assert {path.stem for path in (tmp_path / "figures").iterdir()} == {"mine", "mse-fisher"}
    assert b"my edits" in contents(tmp_path).values()
    assert "mse-fisher" in (tmp_path / "report.md").read_text()


def test_someone_elses_report_is_not_overwritten(tmp_path):
    (tmp_path / "report.md").write_text("mine")
    with pytest.raises(InputError, match="not ours"):
        mc.write_report(mc.verify("mse-fisher"), tmp_path)
    assert list(contents(tmp_path).values()) == [b"mine"]


def test_a_failed_run_leaves_the_last_report_whole(tmp_path):
    mc.write_report(run := mc.verify("nn-boundary"), tmp_path)
    before = contents(tmp_path)
    run.outcomes[0].figures.append(Figure("broken", "", lambda ax: 1 / 0))
    with pytest.raises(ZeroDivisionError):
        mc.write_report(run, tmp_path)
    assert contents(tmp_path) == before


def test_a_name_stays_text(tmp_path):
    @mc.claim
    def anything(lab):
        yield Reading(lab.own.name, 0).equals(0)

    name = r"<script>x</script> | *a* $x_{ $ [b](c) 5% &amp; \input{d} `e`"
    page = mc.write_report(
        mc.verify(anything, Problem(name, load_problem("flat").law)), tmp_path
    ).read_text()
    assert "<script" not in page
    assert f"<td>{html.escape(name, quote=False)}</td>" in page
    assert r"5\% \&amp; \textbackslash{}input\{d\}" in (tmp_path / "verdicts.tex").read_text()


@needs_cjk
@pytest.mark.filterwarnings("error")
def test_in_chinese(tmp_path, caplog):
    mc.write_report(mc.verify(["nn-boundary", "edit-convergence"], language="zh"), tmp_path)
    text = (tmp_path / "report.md").read_text("utf-8")
    assert "5.1 最近邻法" in text
    assert not re.search(r"\b(the|of|holds)\b", text)
    assert "样本" not in caplog.text
    assert "垂直平分线" in (tmp_path / "figures" / "nn-boundary.csv").read_text("utf-8")


@pytest.mark.parametrize(
    "text",
    [
        r"$\text{<script>alert(1)</script>}$",
        r"$\text{<img src=x onerror=alert(1)>}$ <script>alert(1)</script>",
        r"$\href{javascript:alert(1)}{x}$ $\style{position:fixed}{x}$",
        r"$x^$ and $\frac{$ and $\left($",
        "![gone](missing.png) ![private](/etc/hostname)",
    ],
)
def test_a_docstring_stays_text(tmp_path, text):
    def mine(lab):
        yield mc.Reading("one", 1.0, 0.1).equals(1)

    mine.__doc__ = f"So $a<b$, {text}\n\n{text}"
    page = mc.write_report(mc.verify(mine), tmp_path).read_text("utf-8")
    assert not re.search(r"<script|<img|<[^<>]*(javascript:|position:)", page)
    assert not re.search(r"<script|<img|!\[", (tmp_path / "report.md").read_text("utf-8"))
    assert re.search(r"<mi>a</mi><mo>[^<]+</mo><mi>b</mi>", page)


def test_what_a_killed_run_left_is_cleared(tmp_path):
    for name in (".draft-ab3_x9zq", ".draft-of-mine"):
        (tmp_path / name).mkdir()
    mc.write_report(mc.verify("myth-triangular", figures=False), tmp_path)
    assert {path.name for path in tmp_path.glob(".*")} == {
        ".bayesgap-report.json",
        ".draft-of-mine",
    }


def test_a_users_problem_opens_its_report(tmp_path):
    run = mc.verify(["cover-hart", "nn-rate"], "gaussians:priors=0.75/0.25")
    page = mc.write_report(run, tmp_path).read_text("utf-8")
    places = [page.index(text) for text in ("<td>class B", "<img", "0.12702", "Contents", "Why.")]
    assert places == sorted(places)
    assert page.index("<details><summary>The checks") < page.index("<th>Check")
    assert set(re.findall(r'href="#([^"]+)', page)) <= set(re.findall(r' id="([^"]+)', page))
    assert "at most twice the Bayes error</td>" in run._repr_html_()
