"""Figures on request, and tables for a paper."""

import io

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from PIL import Image
from scipy import stats

import montecarlo as mc
from montecarlo.figures.view import View
from montecarlo.plotting.canvas import cjk_font
from montecarlo.report.plotted import plotted_data
from montecarlo.typeset import fixed, with_error
from tests.support import command
from theory import Atoms, InputError, Problem, ball, load_problem

pyplot.switch_backend("agg")
LINE = load_problem("gaussians")
PROBLEMS = {
    "line": "gaussians:classes=3,label_noise=0.1",
    "space": "fukunaga-i4i",
    "poles": Problem.from_distributions([stats.beta(0.3, 0.3), stats.cauchy()]),
    "counts": Problem.from_distributions([stats.poisson(2), stats.poisson(5)]),
    "bits": Problem.from_distributions([Atoms([[0, 0], [1, 1]]), Atoms([[0, 0], [0, 1]])]),
    "discs": Problem.from_distributions([ball([0, 0]), ball([1, 0])], loss=[[0, 1], [3, 0]]),
    "sampler": Problem.from_sampler(LINE.sample, LINE.posterior),
}


@pytest.fixture(autouse=True)
def closed():
    yield
    pyplot.close("all")


def pixels(axes):
    np.ravel(axes)[0].figure.savefig(file := io.BytesIO(), dpi=40)
    return np.asarray(Image.open(file).convert("RGB"), int)


def series(ax, name):
    return [(row["x"], row["y"]) for row in plotted_data(ax.figure) if row["series"] == name]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize("kind", ["problem", "boundary", "editing"])
def test_any_problem_can_be_drawn_in_grey(kind, name):
    drawn = pixels(getattr(mc, f"plot_{kind}")(PROBLEMS[name], style="grayscale"))
    assert drawn.std() > 10
    assert np.ptp(drawn, axis=2).max() == 0


def test_a_style_that_is_set_is_obeyed_and_left_alone():
    table = mc.sweep("gaussians", "knn", [30, 100], k=[1, 3, 5, 9], se=0.01)
    draws = mc.plot_cover_hart, mc.plot_knn_bounds, mc.plot_reject
    with mpl.style.context("grayscale"):
        before = dict(mpl.rcParams)
        for axes in (*(draw("gaussians") for draw in draws), mc.plot(table), mc.plot(table, "n")):
            assert np.ptp(pixels(axes), axis=2).max() == 0
        assert dict(mpl.rcParams) == before


def test_the_band_and_the_bounds_are_the_formulas():
    ax = Figure().add_subplot()
    assert mc.plot_cover_hart("gaussians:classes=5", ax=ax) is ax
    bayes, upper = np.transpose(series(ax, "upper bound"))
    assert upper == pytest.approx(bayes * (2 - 5 / 4 * bayes), abs=1e-4)
    ax = mc.plot_knn_bounds("gaussians", k=[1, 3])
    bayes, upper = np.transpose(series(ax, "bound, k = 1"))
    assert upper == pytest.approx(2 * bayes * (1 - bayes), abs=1e-4)
    assert series(ax, "limit, k = 3") == [pytest.approx((0.158655, 0.191539), abs=1e-4)]
    curve = next(line for line in ax.lines if line.get_label() == "bound, k = 3")
    assert ax.containers[1].lines[0].get_color() == curve.get_color()


def test_rejects_are_labelled_by_quorum():
    ax = mc.plot_reject("flat", k=2)
    assert series(ax, "limit, k = 2") == [pytest.approx((0.32, 0.16), abs=1e-4)]
    assert [text.get_text() for text in ax.texts] == ["2", "numbers are quorums"]


def test_the_bayes_boundary_is_where_it_should_be():
    densities, _ = mc.plot_problem("gaussians:priors=0.75/0.25")
    cuts = [line.get_xdata()[0] for line in densities.lines if len(line.get_xdata()) == 2]
    assert cuts == [pytest.approx(1 + np.log(3) / 2, abs=0.005)]


def test_the_projection_finds_the_informative_direction():
    means = np.zeros(10), np.r_[np.zeros(7), 2, -2, 0]
    problem = Problem.from_distributions([stats.multivariate_normal(mean) for mean in means])
    x, y = problem.sample(2000, 5)
    assert abs(np.corrcoef(View(problem).placed(x, y)[:, 0], x[:, 7] - x[:, 8])[0, 1]) > 0.99


class AlwaysFirst:
    def fit(self, x, y):
        pass

    def predict(self, x):
        return np.zeros(len(x), int)


def test_rules_side_by_side_with_their_errors():
    axes = mc.plot_boundary("ripley", [AlwaysFirst, "bayes"], title="$5 & more", size=(7, 3))
    errors = [float(ax.get_title().split()[-3]) for ax in axes]
    assert errors == pytest.approx([0.5, 0.0893], abs=0.012)
    assert axes[0].figure.get_size_inches().tolist() == [7, 3]


def test_editing_shows_each_round():
    titles = [ax.get_title() for ax in mc.plot_editing("ripley", "condense", m=2)]
    assert [title.split(":")[0] for title in titles] == [
        "the sample",
        "round 1",
        "round 2",
        "condensed",
    ]
    counts = [int(title.split()[-2]) for title in titles]
    assert counts == sorted(set(counts), reverse=True)


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda: mc.plot_knn_bounds("gaussians:classes=3"), "for two classes"),
        (lambda: mc.plot_cover_hart("ripley:label_noise=0.1"), "label noise"),
        (lambda: mc.plot_editing(rule="knn"), "name one rule of wilson"),
        (lambda: mc.plot_boundary(k=range(1, 30)), "12 panels"),
        (lambda: mc.plot_boundary(rule="holdout:ratio=inf"), "fresh sample"),
        (lambda: mc.plot_boundary(ax=Figure().add_subplot()), "needs 2 axes"),
        (lambda: mc.plot_reject(style="plaid"), "unknown style"),
        (lambda: mc.plot_reject(size=(600, 400)), "inches"),
    ],
)
def test_bad_requests_are_named(draw, cause):
    with pytest.raises(InputError, match=cause):
        draw()


@pytest.mark.skipif(cjk_font() is None, reason="no CJK font is installed")
@pytest.mark.filterwarnings("error")
def test_in_chinese_on_given_axes():
    ax = mc.plot_reject(ax=Figure().add_subplot(), language="zh", font_size=9)
    assert (ax.get_xlabel(), ax.xaxis.label.get_size()) == ("拒绝率", 9)
    assert pixels(ax).std() > 10


def test_the_rows_of_theory_are_plotted(tmp_path):
    words = "theory", "--problem", "gaussians", "--rule", "knn", "--k", "1,3,5", "--format", "csv"
    (path := tmp_path / "limits.csv").write_text(command(*words).stdout)
    assert command("plot", path, "--out", tmp_path / "a.png", "--size", "4x3").returncode == 0
    assert Image.open(tmp_path / "a.png").size == (520, 390)
    ax = mc.plot(mc.theory_rows("gaussians", "knn", k=[1, 3]))
    assert series(ax, "upper bound on the limit")[0] == pytest.approx((1, 0.26697), abs=1e-4)


@pytest.mark.parametrize(
    ("value", "se", "text"),
    [
        (0.157532, 1.04e-4, "0.15753 ± 0.00010"),
        (0.157532, 0.00996, "0.158 ± 0.010"),
        (-1e-6, 0.02, "0.000 ± 0.020"),
        (1.0423e-8, 2.04e-10, "1.042e−08 ± 2.0e−10"),
        (0.25, 0, "0.25"),
    ],
)
def test_an_estimate_is_rounded_to_its_standard_error(value, se, text):
    assert with_error(value, se) == text


def test_the_last_bits_move_no_digit():
    assert len({fixed(0.19125 * (1 + off), 4) for off in (-3e-16, 0, 3e-16)}) == 1


def test_tables_for_a_paper():
    words = ("sweep", "--problem", "ripley", "--rule", "knn", "--n", "50", "--k", "1,3", "--format")
    title, _, head, _, *body = command(*words, "markdown").stdout.splitlines()
    assert title == "problem = ripley, rule = knn, n = 50"
    assert head == "| k | error | excess | bayes | theory |"
    assert [line.count("±") for line in body] == [2, 2]
    latex = command(*words, "latex").stdout
    assert latex.isascii()
    assert latex.count(r"$\pm$") == 4
