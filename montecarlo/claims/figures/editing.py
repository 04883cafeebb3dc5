"""Figures for section 5.3."""

from functools import partial
from typing import Any

import numpy as np

import montecarlo as mc
import theory
from montecarlo.claims.evidence import Figure
from montecarlo.claims.figures.usual import POSTERIORS, RARER, at_a_point
from montecarlo.claims.lab import Lab
from montecarlo.claims.limit import sizes_for
from montecarlo.engines.estimate import Estimate
from montecarlo.language import power, tr
from montecarlo.plotting import marks
from montecarlo.plotting.marks import Axes
from theory import Problem, edited_error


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


def conditional_errors(lab: Lab) -> Figure:
    formulas: dict[str, Any] = {"1-NN": theory.nn_error}
    flats, counted = {r: f"flat:posterior={1 - r:g}/{r:g}" for r in (0.1, 0.2, 0.3, 0.4)}, {}
    for k in (1, 5):
        formulas[tr("edited, k = {k}", k=k)] = partial(edited_error, k=k)
        counted[tr("simulated, k = {k}", k=k)] = {
            r: lab.witness(flat, "holdout", k=k, ratio="inf")[0].estimate
            for r, flat in flats.items()
        }
    caption = tr("The limiting error at a point, for two classes. Editing closes most of the gap.")
    return at_a_point("edit-limit", caption, formulas, simulated=counted)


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
    work = {"engine": "local", "gap": True, "repeats": 2, "queries": 64}
    huge = sizes_for(problem.dim)[0]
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
            ax.plot(RARER, curve(RARER) - RARER, color=marks.colour(series), lw=1.2)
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
    def draw(*axes: Axes) -> None:
        mc.plot_editing("ripley", "condense", m=4, seed=lab.seed, ax=axes)

    caption = tr(
        "Ripley's problem: a sample, each round of multiedit, and Hart's condensing of the last."
    )
    return Figure("condense", caption, draw, panels=6)
