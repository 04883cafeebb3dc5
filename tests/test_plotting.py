import logging

import matplotlib as mpl
import pandas as pd
import pytest
from matplotlib.figure import Figure

import montecarlo as mc
from montecarlo.language import speaking
from montecarlo.plotting import canvas
from montecarlo.report.plotted import plotted_data
from theory import InputError, Problem, load_problem

QUICK = {"repeats": 3, "queries": 100}
needs_cjk = pytest.mark.skipif(canvas.cjk_font() is None, reason="no CJK font is installed")


def legend(table, **options):
    ax = Figure().add_subplot()
    assert mc.plot(table, ax=ax, **options) is ax
    return ax, [text.get_text() for text in ax.get_legend().get_texts()]


def test_curves_have_intervals_and_theory_lines():
    table = mc.sweep("gaussians", "knn", [10, 100, 1000], k=[1, 3], **QUICK)
    ax, labels = legend(table)
    assert set(labels) == {"k = 1", "k = 3", "limit", "upper bound on the limit", "Bayes error"}
    assert ax.get_xscale() == "log"
    points = [row for row in plotted_data(ax.figure) if row["series"] == "k = 3"]
    own = table[table["k"] == 3]
    assert [point["y_high"] for point in points] == pytest.approx(
        own["error_high"].tolist(), abs=1e-4
    )
    assert legend(table, x="k")[0].get_xlabel() == "k"


def test_a_heat_map_marks_the_best_k():
    table = mc.sweep("gaussians", "knn", [10, 100, 1000], k=[1, 3, 9, 27], **QUICK)
    ax, labels = legend(table)
    best = table.loc[table.groupby("n")["error"].idxmin(), "k"]
    assert labels == ["best k"]
    assert [[1, 3, 9, 27][i] for i in ax.lines[0].get_ydata().astype(int)] == best.tolist()


def test_runs_are_never_joined():
    table = pd.concat([mc.sweep("gaussians", "wilson", [10, 100], seed=s, **QUICK) for s in (1, 2)])
    assert {"seed = 1", "seed = 2", "textbook formula, where it is not the limit"} <= set(
        legend(table)[1]
    )


def test_mixed_rules_and_an_infinite_ratio():
    table = mc.sweep("gaussians", ["knn", "holdout"], 200, ratio=[1, 4, "inf"], **QUICK)
    ax, labels = legend(table)
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["1", "4", "∞"]
    assert "textbook formula: the limit at ratio ∞" in labels
    with pytest.raises(InputError, match="no numbers under 'depth'"):
        legend(table, x="depth")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "name", ["$x_{", "$a$ $", "_hidden", pytest.param("两类", marks=needs_cjk)]
)
def test_a_name_stays_text(tmp_path, name):
    problems = [Problem(name, load_problem("gaussians").law), "triangular"]
    table, before = mc.sweep(problems, "knn", [10, 100], **QUICK), dict(mpl.rcParams.copy())
    mc.plot(table, ax=Figure().add_subplot()).figure.savefig(tmp_path / "a.png")
    assert any(label.replace("\\", "").endswith(name) for label in legend(table)[1])
    assert dict(mpl.rcParams.copy()) == before


@needs_cjk
@pytest.mark.filterwarnings("error")
def test_chinese_beside_a_formula_has_real_glyphs(tmp_path, caplog):
    with caplog.at_level(logging.WARNING), speaking("zh"), canvas.canvas() as (figure, (ax,)):
        ax.set(yscale="log", ylabel="错误率 $P^*$", ylim=(1e-4, 1))
        for kind in ("png", "pdf"):
            canvas.save(figure, tmp_path / f"a.{kind}")
    assert not caplog.records


def test_with_no_cjk_font(monkeypatch):
    monkeypatch.setattr(canvas, "cjk_font", lambda: None)
    with speaking("zh"), pytest.raises(InputError, match="fonts-noto-cjk"):
        canvas.fonts()


def test_a_best_k_needs_a_comparison():
    table = mc.sweep("gaussians", "knn", [2, 100], k=[1, 3, 9, 27], **QUICK)
    assert legend(table)[0].lines[0].get_xdata().tolist() == [1]  # at n = 2 only k = 1 ran
    by_d = mc.sweep("gaussians", "knn", [10, 100], grid={"d": [1, 2]}, **QUICK)
    assert not mc.plot(by_d, y="d", ax=Figure().add_subplot()).lines


def test_the_key_of_several_limits_has_no_series_colour():
    ax, labels = legend(mc.sweep("gaussians", "knn", [10, 100], k=[1, 3], **QUICK))
    assert ax.get_legend().legend_handles[labels.index("limit")].get_color() == "black"
