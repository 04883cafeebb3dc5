"""Figures for the variations on the rule, and for finite samples."""

from typing import Any

import numpy as np

import theory
from montecarlo.claims.evidence import Figure
from montecarlo.claims.figures.usual import POSTERIORS, RARER
from montecarlo.claims.lab import Lab
from montecarlo.engines.estimate import Estimate
from montecarlo.language import power, tr
from montecarlo.plotting import marks
from montecarlo.plotting.marks import Axes
from montecarlo.rules.knn import KNN
from theory import Array, Problem
from theory.best_k import best_weights_reach, knn_excess
from theory.rejecting import devijver_rates
from theory.weights import samworth_total


def weighted_limits() -> Figure:
    def draw(ax: Axes) -> None:
        for variant, weights in enumerate(([1], [5, 4, 3, 2, 1], [1] * 5)):
            label = tr("weights {weights}", weights=", ".join(map(str, weights)))
            excess = theory.weighted_error(POSTERIORS, weights) - RARER
            marks.limit(ax, RARER, excess, label, variant)
        marks.bayes(ax, None, 0)
        ax.set(xlabel=tr("posterior of the rarer class, r"), ylabel=tr("error above r"))

    caption = tr("In the limit, unequal weights do worse than equal ones, at every posterior.")
    return Figure("knn-weights", caption, draw)


def two_ways_with_ties(lab: Lab, problem: Problem) -> Figure:
    sizes = [3, 10, 30, 100, 300, 1000, 3000]
    names = {"random": tr("ties broken at random"), "all": tr("all the tied vote")}
    curves = {
        names[ties]: lab.errors(problem, "knn", sizes, k=3, ties=ties, se=2e-3) for ties in names
    }

    def draw(ax: Axes) -> None:
        for series, (name, errors) in enumerate(curves.items()):
            marks.simulated(ax, sizes, errors, name, series, joined=True)
        marks.limit(ax, None, problem.expect(theory.knn_error, 3).value, tr("limit, k = {k}", k=3))
        marks.bayes(ax, None, problem.bayes.value)
        ax.set(xscale="log", xlabel=tr("sample size N"), ylabel=tr("error rate"))

    caption = tr("3-NN on two Poisson classes. With all the tied points, it has ever more votes.")
    return Figure("knn-atoms", caption, draw)


def closing_bracket(problem: Problem) -> Figure:
    ms = list(range(1, 13))
    found = problem.expect(lambda eta: np.hstack([devijver_rates(eta, m) for m in ms]))
    errors, rejects = found.value.reshape(-1, 2).T

    def draw(ax: Axes) -> None:
        marks.limit(ax, ms, errors + rejects / 2, "$E_m + R_m/2$", 1)
        marks.bayes(ax, None, problem.bayes.value)
        marks.limit(ax, ms, errors, "$E_m$")
        ax.set(xticks=ms, xlabel="m", ylabel=tr("error rate"))

    caption = tr(
        "{problem}: the two bounds close on the Bayes error as m grows.", problem=problem.name
    )
    return Figure("devijver", caption, draw)


def against_noise(lab: Lab, problem: Problem) -> Figure:
    levels, ks, n = np.arange(5) / 10, (1, 9, 101), 10**4
    noisy = [problem.but(label_noise=level) for level in levels]
    errors = [lab.errors(each, "knn", n, k=ks, repeats=12, queries=2000) for each in noisy]
    limits = problem.expect(
        lambda eta: np.array([KNN(k).formula(eta, each) for k in ks for each in noisy]).T
    ).value.reshape(len(ks), -1)

    def draw(ax: Axes) -> None:
        for series, k in enumerate(ks):
            marks.limit(ax, levels, limits[series], tr("limit"))
            marks.simulated(ax, levels, [row[series] for row in errors], f"k = {k}", series)
        marks.bayes(ax, None, problem.bayes.value)
        ax.set(xlabel=tr("share of training labels changed"), ylabel=tr("error rate"))

    caption = tr("Ripley's problem at N = {n}: many votes outweigh the wrong labels.", n=power(n))
    return Figure("label-noise", caption, draw)


def risk_against_k(lab: Lab) -> Figure:
    problem, ks = theory.load_problem("gaussians:loss=0/1/9/0"), [1, 3, 5, 9, 15, 25, 51, 101]
    names = {"majority": tr("by majority"), "risk": tr("by least risk")}
    work = {"k": ks, "repeats": 12, "queries": 2000}
    runs = {names[how]: lab.sweep(problem, "knn", 10**4, decide=how, **work) for how in names}

    def draw(ax: Axes) -> None:
        for series, (name, results) in enumerate(runs.items()):
            marks.simulated(
                ax, ks, [r.estimates["risk"] for r in results], name, series, joined=True
            )
        marks.bayes(ax, None, problem.bayes_risk.value, tr("Bayes risk"))
        ax.set(xscale="log", xlabel=tr("neighbours k"), ylabel=tr("risk"))

    caption = tr("Two Gaussians at N = 10⁴, where a miss costs 9 and a false alarm 1.")
    return Figure("knn-risk", caption, draw)


def excess_against_k(
    constants: tuple[float, float], found: dict[tuple[int, int], Estimate]
) -> Figure:
    def draw(ax: Axes) -> None:
        for series, n in enumerate(sorted({n for n, _ in found})):
            ks = [k for size, k in found if size == n]
            grid = np.geomspace(ks[0] / 10, ks[-1] * 1.5, 60)
            marks.limit(ax, grid, knn_excess(constants, grid, n), tr("formula"))
            marks.gaps(ax, ks, [found[n, k] for k in ks], f"N = {power(n)}", series)
        ax.set(xscale="log", xlabel=tr("neighbours k"), ylabel=tr("error above P*"))

    caption = tr(
        "Too few neighbours are noisy, and too many reach too far. The best k grows with N."
    )
    return Figure("best-k", caption, draw)


def best_weights() -> Figure:
    def draw(ax: Axes) -> None:
        marks.bound(ax, [0, 100, 100], [1, 1, 0], tr("equal weights, k° = 100"))
        for variant, d in enumerate((1, 2, 4)):
            ranks = np.arange((k := int(100 * best_weights_reach(d))) + 1)
            marks.limit(
                ax, ranks[1:], 100 * np.diff(samworth_total(ranks, k, d)), f"d = {d}", variant
            )
        ax.set(xlabel=tr("rank of the neighbour"), ylabel=tr("weight, in per cent"))

    return Figure(
        "best-weights", tr("The best weights fall away, and reach further than k°."), draw
    )


def rise_and_fall(lab: Lab, problem: Problem) -> Figure:
    sizes = list(range(1, 9))
    errors = lab.errors(problem, "knn", sizes, se=2e-3)

    def draw(ax: Axes) -> None:
        marks.simulated(ax, sizes, errors, "1-NN", joined=True)
        ax.set(xlabel=tr("sample size N"), ylabel=tr("error rate"))

    return Figure(
        "myth-monotone", tr("The error rises with the second point, and only then falls."), draw
    )


def risk_at_a_point(loss: Any) -> Figure:
    def draw(ax: Axes) -> None:
        p = np.linspace(0, 1, 101)
        least = theory.bayes_risk(np.c_[1 - p, p], loss)
        marks.limit(ax, p, theory.nn_risk(np.c_[1 - p, p], loss), "1-NN")
        marks.bound(ax, p, 2 * least, "2R*")
        marks.bayes(ax, p, least, tr("Bayes risk"))
        ax.set(xlabel=tr("posterior of the class to be found"), ylabel=tr("risk"))

    caption = tr("A miss costs 9 and a false alarm 1. Over most posteriors, 1-NN is above 2R*.")
    return Figure("myth-twice-risk", caption, draw)


def left_out(estimates: Array, errors: Array) -> Figure:
    def draw(ax: Axes) -> None:
        ax.scatter(errors, estimates, 12, marks.colour(0), lw=0, label=tr("a sample"))
        ends = [errors.min(), errors.max()]
        marks.limit(ax, ends, ends, tr("equal"))
        ax.set(xlabel=tr("the sample's own error"), ylabel=tr("leave-one-out error"))

    caption = tr("Samples of 200 points. The estimate is right on average, and off by about 0.04.")
    return Figure("leave-one-out", caption, draw)
