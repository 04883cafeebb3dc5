"""Figures for sections 5.1 and 5.2."""

import numpy as np

import montecarlo as mc
import theory
from montecarlo.claims.evidence import Figure
from montecarlo.claims.lab import Lab
from montecarlo.claims.limit import sizes_for
from montecarlo.claims.many_votes import votes_among
from montecarlo.engines.estimate import Estimate
from montecarlo.engines.local.surroundings import has_exact_envelopes
from montecarlo.language import tr
from montecarlo.plotting import marks
from montecarlo.plotting.marks import Axes
from montecarlo.rules.knn import KNN
from theory import Array, Problem
from theory.nearest import too_few_in_ball


def empty_ball(mass: float, shares: dict[tuple[int, int], Estimate]) -> Figure:
    def draw(ax: Axes) -> None:
        for series, k in enumerate((1, 3)):
            grid, sizes = np.arange(k, 32), [n for n, each in shares if each == k]
            marks.limit(
                ax, grid, too_few_in_ball(mass, grid, k), tr("formula, k = {k}", k=k), series
            )
            label = tr("simulated, k = {k}", k=k)
            marks.simulated(ax, sizes, [shares[n, k] for n in sizes], label, series)
        ax.set(xlabel=tr("sample size N"), ylabel=tr("chance of lying outside"))

    caption = tr("The chance that the k-th neighbour lies outside a fixed ball about the query.")
    return Figure("nn-convergence", caption, draw)


def convergence(lab: Lab, example: str | Problem, name: str, k: int = 1) -> Figure:
    problem = lab.problem(example)
    limit, bayes = problem.expect(theory.knn_error, k).value, problem.bayes.value
    small = [10, 30, 100, 300, 1000, 10**4]
    errors = lab.errors(problem, "knn", small, k=k, se=8e-4)
    runs = {tr("direct engine"): (small, errors, [error - limit for error in errors])}
    if lab.reaches(problem):
        last = len(str(sizes_for(problem.dim)[0])) - 1
        sizes = [10 ** round(e) for e in np.linspace(last / 12, last, 12)]
        if not has_exact_envelopes(problem.mixture):  # its neighbours are dear until they are near
            sizes = [n for n in sizes if n >= 10 ** max(8, 2 * problem.dim)] or sizes[-1:]
        queries = 20_000 if lab.own is None else 2000
        found = lab.sweep(
            problem, "knn", sizes, k=k, engine="local", gap=True, repeats=2, queries=queries
        )
        errors, gaps = ([run.estimates[each] for run in found] for each in ("error", "error_gap"))
        runs[tr("local engine")] = sizes, errors, gaps

    def draw(left: Axes, right: Axes) -> None:
        if k == 1 or problem.classes == 2:
            upper = KNN(k).bounds(problem, None)["upper"]
            marks.bound(left, None, upper, tr("upper bound on the limit"))
        marks.limit(left, None, limit, tr("limit"))
        marks.bayes(left, None, bayes)
        for series, (label, (sizes, errors, gaps)) in enumerate(runs.items()):
            marks.simulated(left, sizes, errors, label, series)
            marks.gaps(right, sizes, gaps, label, series)
        left.set(xscale="log", xlabel=tr("sample size N"), ylabel=tr("error rate"))
        right.set(xscale="log", xlabel=tr("sample size N"), ylabel=tr("distance from the limit"))

    caption = tr(
        "{k}-NN on {problem}: the error against N, and its distance from the limit. Bars are 95%"
        " intervals, and an arrow stands for a distance too small to resolve. The bound is on the"
        " limit: at a finite N the error may lie above it.",
        k=k,
        problem=problem.name,
    )
    return Figure(name, caption, draw, panels=2)


def cover_hart_region(found: dict[Problem, Estimate]) -> Figure:
    def draw(ax: Axes) -> None:
        mc.plot_cover_hart(limits=found, ax=ax)

    caption = tr("The region that Cover and Hart allow for c classes, with simulated limits in it.")
    return Figure("cover-hart", caption, draw)


def boundary(x: Array, y: Array, pieces: dict[tuple[int, int], Array]) -> Figure:
    def draw(ax: Axes) -> None:
        xs, ys = np.linspace(-3.6, 3.6, 300), np.linspace(-3, 3, 300)
        grid = np.stack(np.meshgrid(xs, ys), axis=2).reshape(-1, 2)
        marks.shade(ax, xs, ys, mc.KNN().fit(x, y).predict(grid).reshape(300, 300))
        marks.frame(ax, (-3.6, 3.6, -3, 3))
        for number, ends in enumerate(pieces.values(), 1):
            marks.limit(ax, ends[:, 0], ends[:, 1], tr("piece of a bisector"))
            start, stop = sorted(ends, key=np.linalg.norm)
            step = (stop - start) / max(np.linalg.norm(stop - start), 2)
            box = {"boxstyle": "circle,pad=0.12", "fc": "white", "ec": marks.accent()}
            ax.text(*start + step, number, ha="center", va="center", size=12, bbox=box, zorder=5)
        marks.points(ax, x, y, size=110)
        ax.set(xticks=range(-3, 4), yticks=range(-3, 4))

    caption = tr(
        "The chapter's example 1: the {count} pieces of the 1-NN boundary.", count=len(pieces)
    )
    return Figure("nn-boundary", caption, draw)


def rates(curves: dict[int, tuple[list[int], list[Estimate], Estimate]]) -> Figure:
    def draw(ax: Axes) -> None:
        for series, (d, (sizes, gaps, slope)) in enumerate(curves.items()):
            half, ends = slope.interval()[1] - slope.value, np.array([sizes[0] / 3, sizes[-1] * 3])
            level = np.mean(
                [np.log(abs(g.value) * n ** (2 / d)) for n, g in zip(sizes, gaps, strict=True)]
            )
            marks.limit(ax, ends, np.exp(level) * ends ** (-2 / d), tr("slope −2/d"))
            label = f"d = {d}: {slope.value:.3f} ± {half:.3f}".replace("-", "−")
            marks.gaps(ax, sizes, gaps, label, series)
        ax.set(xscale="log", xlabel=tr("sample size N"), ylabel=tr("distance from the limit"))

    caption = tr(
        "The gap against N on the triangular problem, with each fitted slope and its 95% interval."
    )
    return Figure("nn-rate", caption, draw)


def bound_family(problem: Problem, found: dict[int, Estimate]) -> Figure:
    def draw(ax: Axes) -> None:
        mc.plot_knn_bounds(problem, k=list(found), limits=found, ax=ax)

    caption = tr(
        "The bounds C_k close on the Bayes error as k grows. Each simulated limit has the colour of"
        " its bound."
    )
    return Figure("knn-bounds", caption, draw)


def randomised(eta: Array, shares: list[Estimate]) -> Figure:
    def draw(ax: Axes) -> None:
        places = range(len(eta))
        ax.bar(places, eta, 0.5, color=marks.accent(), alpha=0.25, label=tr("posterior"))
        marks.simulated(ax, places, shares, "1-NN")
        ax.plot(places, eta == eta.max(), "_", ms=40, mew=3, c=marks.ink(), label=tr("Bayes rule"))
        ax.set_xticks(places, map(marks.class_name, places))
        ax.set(ylabel=tr("share of decisions"))

    caption = tr(
        "1-NN decides each class as often as it occurs. The Bayes rule takes the likeliest."
    )
    return Figure("nn-randomised", caption, draw)


def even_votes() -> Figure:
    def draw(ax: Axes) -> None:
        ks, eta = range(1, 13), np.array([[0.8, 0.2]])
        ax.plot(
            ks, [theory.knn_error(eta, k) for k in ks], "o--", c=marks.accent(), label=tr("limit")
        )
        marks.bayes(ax, None, 0.2)
        ax.set(xticks=ks, xlabel=tr("neighbours k"), ylabel=tr("error at the point"))

    return Figure("knn-even", tr("At the posterior 0.8, the limit falls only at odd k."), draw)


def against_k(lab: Lab, problem: Problem) -> Figure:
    growing = [100, 300, 1000, 3000, 10**4]
    excesses = [votes_among(lab.bench, problem, k**8, k).excess for k in growing]
    ks = [1, 3, 5, 9, 15, 25, 41, 61, 81, 151, 301, 601, 901]
    fitting = {n: [k for k in ks if k < n] for n in (100, 1000)}
    curves = {
        n: lab.errors(problem, "knn", n, k=own, repeats=160, queries=250)
        for n, own in fitting.items()
    }
    limits = [
        problem.expect(theory.knn_error, k).value for k in ks if problem.classes == 2 or k <= 9
    ]

    def draw(left: Axes, right: Axes) -> None:
        for series, (n, errors) in enumerate(curves.items()):
            marks.simulated(left, fitting[n], errors, f"N = {n:,}", series, joined=True)
        marks.limit(left, ks[: len(limits)], limits, tr("limit"))
        marks.bayes(left, None, problem.bayes.value)
        marks.gaps(right, growing, excesses, "N = k⁸", 2)
        left.set(xscale="log", xlabel=tr("neighbours k"), ylabel=tr("error rate"))
        right.set(xscale="log", xlabel=tr("neighbours k"), ylabel=tr("error above P*"))

    caption = tr(
        "{problem}: the error against k at a fixed N, and its excess over the Bayes error when k"
        " grows with N.",
        problem=problem.name,
    )
    return Figure("knn-consistent", caption, draw, panels=2)
