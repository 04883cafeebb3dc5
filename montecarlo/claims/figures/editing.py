"""Figures for section 5.3."""

from typing import Any

import numpy as np

import montecarlo as mc
import theory
from montecarlo.claims.evidence import Figure
from montecarlo.claims.lab import Lab
from montecarlo.claims.limit import sizes_for
from montecarlo.engines.estimate import Estimate
from montecarlo.language import power, tr
from montecarlo.plotting import marks
from montecarlo.plotting.marks import Axes
from theory import Problem, edited_error, load_problem

RARER = np.linspace(0, 0.5, 51)
POSTERIORS = np.c_[1 - RARER, RARER]


def survivor_distances(sizes: list[int], curves: dict[int, list[Estimate]]) -> Figure:
    def draw(ax: Axes) -> None:
        for series, (d, distances) in enumerate(curves.items()):
            ends = np.array([sizes[0] / 2, sizes[-1] * 2])
            marks.limit(
                ax, ends, distances[-1].value * (ends / sizes[-1]) ** (-1 / d), tr("slope −1/d")
            )
            marks.gaps(ax, sizes, distances, f"d = {d}", series)
        ax.set(xscale="log", xlabel=tr("sample size N"), ylabel=tr("median distance"))

    return Figure(
        "edit-convergence", tr("The distance from a query to the nearest survivor."), draw
    )


def conditional_errors() -> Figure:
    def draw(ax: Axes) -> None:
        marks.limit(ax, RARER, theory.nn_error(POSTERIORS), "1-NN")
        for variant, k in enumerate((1, 5), 1):
            marks.limit(ax, RARER, edited_error(POSTERIORS, k), tr("edited, k = {k}", k=k), variant)
        marks.bayes(ax, RARER, RARER)
        ax.set(xlabel=tr("posterior of the rarer class, r"), ylabel=tr("error at the point"))

    caption = tr("The limiting error at a point, for two classes. Editing closes most of the gap.")
    return Figure("edit-limit", caption, draw)


def against_rounds(lab: Lab, problem: Problem) -> Figure:
    rounds, n = range(5), 40_000 if problem.dim <= 2 else 2000
    names = {
        "holdout": tr("holdout, equal halves"),
        "wilson": "Wilson",
        "multiedit": tr("multiedit"),
    }
    practical = {
        name: lab.errors(problem, rule, n, m=rounds, repeats=24, queries=n // 2)
        for rule, name in names.items()
    }
    reached = [m for m in rounds if lab.reaches(problem, "holdout", m=m, ratio="inf")]
    work, huge = (
        {"engine": "local", "gap": True, "repeats": 2, "queries": 64},
        sizes_for(problem.dim)[0],
    )
    independent = [
        lab.errors(problem, "holdout", huge, m=m, ratio="inf", **work)[0] for m in reached
    ]
    formula = [problem.expect(edited_error, 1, m).value for m in rounds]

    def draw(ax: Axes) -> None:
        marks.limit(ax, rounds, formula, tr("formula"))
        marks.simulated(ax, reached, independent, tr("independent judges"), 1)
        for series, (name, errors) in zip((0, 2, 4), practical.items(), strict=True):
            marks.simulated(ax, rounds, errors, name, series, joined=True)
        marks.bayes(ax, None, problem.bayes.value)
        ax.set(xticks=rounds, xlabel=tr("rounds of editing M"), ylabel=tr("error rate"))

    caption = tr(
        "{problem}: the error after M rounds, with independent judges at N = {huge}, and by the"
        " practical procedures at N = {n}.",
        problem=problem.name,
        huge=power(huge),
        n=power(n),
    )
    return Figure("edit-repeated", caption, draw)


def against_ratio(lab: Lab, by_ratio: dict[float, Estimate], formula: float) -> Figure:
    ratios, line = list(by_ratio), list(by_ratio.values())
    plane = lab.errors("flat:d=2", "holdout", 10**5, ratio=ratios, repeats=60, queries=20_000)

    def draw(ax: Axes) -> None:
        for series, errors in enumerate((line, plane)):
            marks.simulated(ax, ratios, errors, f"d = {series + 1}", series, joined=True)
        marks.limit(ax, None, formula, tr("formula"))
        marks.bayes(ax, None, 0.2)
        ax.set(xscale="log", xlabel=tr("reference set ÷ edited set"), ylabel=tr("error rate"))
        ax.set_xticks(ratios, [f"{ratio:g}" for ratio in ratios])
        ax.minorticks_off()

    caption = tr(
        "Holdout editing under the posterior 0.8 closes on the formula as the ratio grows."
    )
    return Figure("edit-split", caption, draw)


def error_curves(curves: dict[tuple[str, int], Any]) -> Figure:
    names = {"holdout": tr("holdout, equal halves"), "wilson": "Wilson"}

    def draw(*axes: Axes) -> None:
        for (rule, d), curve in curves.items():
            ax, series = axes[d - 1], list(names).index(rule)
            ax.plot(RARER, curve(RARER) - RARER, color=marks.COLOURS[series], lw=1.2)
            excess = [error - r for error, r in zip(curve.errors, curve.nodes, strict=True)]
            marks.simulated(ax, curve.nodes, excess, names[rule], series)
        for d, ax in enumerate(axes, 1):
            marks.limit(ax, RARER, edited_error(POSTERIORS) - RARER, tr("formula"))
            marks.bayes(ax, None, 0)
            ax.set(
                title=f"d = {d}", xlabel=tr("posterior of the rarer class, r"), ylim=(-0.003, 0.08)
            )
        axes[0].set_ylabel(tr("error above r"))

    caption = tr("The measured curves h, less the Bayes error r. Each lies above the textbook's.")
    return Figure("edit-true-limit", caption, draw, panels=2)


def snapshots(lab: Lab) -> Figure:
    problem, rounds = load_problem("ripley"), 4
    x, y = problem.sample(600, lab.rng("snapshots"))
    rules = [mc.Multiedit(m, seed=lab.seed) for m in range(rounds + 1)]
    kept = [rule.fit(x, y).survivors_ for rule in (*rules, mc.Condense(rounds, seed=lab.seed))]
    titles = [tr("the sample"), *(tr("round {m}", m=m + 1) for m in range(rounds)), tr("condensed")]

    def draw(*axes: Axes) -> None:
        for ax, rows, title in zip(axes, kept, titles, strict=True):
            marks.points(ax, x[rows], y[rows], size=14 if len(rows) > 60 else 55)
            marks.bayes_boundary(ax, (-1.25, 1, -0.3, 1.3), problem.posterior)
            ax.set_title(tr("{stage}: {count} points", stage=title, count=len(rows)))

    caption = tr(
        "Ripley's problem: a sample, each round of multiedit, and Hart's condensing of the last."
    )
    return Figure("condense", caption, draw, panels=len(kept), columns=3)
