"""Figures for section 3.2."""

from typing import Any

import numpy as np

import montecarlo as mc
import theory
from montecarlo.claims.evidence import Figure
from montecarlo.claims.lab import Lab
from montecarlo.engines.estimate import Estimate
from montecarlo.language import tr
from montecarlo.plotting import marks
from montecarlo.plotting.marks import Axes
from theory import Array, Problem, load_problem


def machine_and_ellipse(lab: Lab, equal: Problem, unequal: Problem) -> Figure:
    def draw(left: Axes, right: Axes) -> None:
        mc.plot_boundary(equal, "fisher", n=240, seed=lab.seed, ax=left)
        mc.plot_boundary(unequal, "bayes", n=240, seed=lab.seed, ax=right)
        left.set_title(tr("one covariance: a linear machine"))
        right.set_title(tr("two covariances: an ellipse"))

    caption = tr(
        "Shaded: the regions of Fisher's machine trained on the points, and of the Bayes rule."
    )
    return Figure("linear-regions", caption, draw, panels=2)


def projections(x: Array, y: Array) -> Figure:
    gap = x[y == 0].mean(axis=0) - x[y == 1].mean(axis=0)
    directions = {
        tr("Fisher's direction"): mc.Fisher().fit(x, y).weights_[1:],
        tr("the line through the means"): gap,
    }

    def draw(*axes: Axes) -> None:
        for above, below, (title, w) in zip(axes[:2], axes[2:], directions.items(), strict=True):
            w = -w / np.linalg.norm(w)
            marks.frame(above, (-5, 5, -3.2, 3.2))
            marks.points(above, x, y, size=20)
            marks.limit(
                above, [-7 * w[0], 7 * w[0]], [-7 * w[1], 7 * w[1]], tr("direction of projection")
            )
            above.set_title(title)
            edges = np.histogram_bin_edges(x @ w, 22)
            for label, hatch in enumerate((None, "///")):
                colour = marks.class_style(label)["color"]
                below.hist(x[y == label] @ w, edges, color=colour, alpha=0.6, hatch=hatch)
            below.set(xlabel=tr("projection"), ylabel=tr("points"))

    caption = tr("The same points projected on Fisher's direction, and on a poor one.")
    return Figure("fisher-optimal", caption, draw, panels=4)


def learning_curves(lab: Lab) -> Figure:
    problems = {"I-I": load_problem("fukunaga-ii"), "I-Λ": load_problem("fukunaga-ilambda")}
    sizes, few = [20, 50, 100, 300, 1000, 3000, 10**4], {"se": 8e-4}
    far = [10**e for e in range(5, 10)]
    curves = {}
    for name, problem in problems.items():
        curves[name, "Fisher"] = sizes, lab.errors(problem, "fisher", sizes, **few)
        curves[name, tr("least squares")] = sizes, lab.errors(problem, "mse", sizes, **few)
        for k in (1, 9):
            errors = lab.errors(problem, "knn", sizes, k=k, **few)
            errors += lab.errors(problem, "knn", far, k=k, engine="local", se=4e-4)
            curves[name, f"{k}-NN"] = sizes + far, errors

    def draw(*axes: Axes) -> None:
        for ax, (name, problem) in zip(axes, problems.items(), strict=True):
            own = [(label, curve) for (each, label), curve in curves.items() if each == name]
            for series, (label, curve) in enumerate(own):
                marks.simulated(ax, *curve, label, series, joined=True)
            fisher = theory.linear_error(problem, theory.population_fisher(problem)).value
            marks.bayes(ax, None, problem.bayes.value)
            if fisher > problem.bayes.value + 1e-6:
                marks.limit(ax, None, fisher, tr("limit of Fisher's rule"))
            ax.set(title=name, xscale="log", xlabel=tr("sample size N"), ylabel=tr("error rate"))

    caption = tr(
        "Learning curves in 8 dimensions. On I-I the best boundary is flat, and the linear rules"
        " reach it first. On I-Λ it is curved, and nearest neighbours overtake them."
    )
    return Figure("fisher-bayes", caption, draw, panels=2)


def perceptron(counts: dict[float, Array], rng: np.random.Generator) -> Figure:
    x, y = load_problem("separable:margin=0.06").sample(60, rng)
    x = x @ np.array([[0.8, 0.6], [-0.6, 0.8]]) + 0.3
    trace = mc.Perceptron().fit(x, y).trace_

    def draw(left: Axes, right: Axes) -> None:
        marks.frame(left, (-1.3, 1.9, -1.3, 1.9))
        marks.points(left, x, y, size=30)
        steps = np.unique(np.geomspace(1, len(trace), 4).round().astype(int))
        for variant, step in enumerate(steps[::-1]):
            w0, w = trace[step - 1, 0], trace[step - 1, 1:]
            ends = -w0 * w / (w @ w) + np.outer([-9, 9], [-w[1], w[0]]) / np.linalg.norm(w)
            dashes = marks.DASHES[variant - 1] if variant else ()
            style = {"color": marks.colour(5), "dashes": dashes, "lw": 1.2 if variant else 2.4}
            left.plot(*ends.T, label=tr("after update {step}", step=step), **style)
        margins = list(counts)
        marks.bound(right, margins, [c[1].mean() for c in counts.values()], tr("mean bound (R/γ)²"))
        marks.gaps(
            right, margins, [Estimate.mean(c[0]) for c in counts.values()], tr("mean updates")
        )
        right.set(xscale="log", xlabel=tr("margin"), ylabel=tr("updates"))

    caption = tr("The perceptron's boundary as it learns, and its updates against the margin.")
    return Figure("perceptron-converges", caption, draw, panels=2)


def five_points(name: str, x: Array, y: Array, rules: dict[str, Any], caption: str) -> Figure:
    """Where each rule cuts a line."""

    def draw(ax: Axes) -> None:
        marks.points(ax, np.c_[x, 0 * x], y, size=140)
        for variant, (label, rule) in enumerate(rules.items()):
            level, slope = rule.fit(x, y).weights_
            marks.limit(ax, [-level / slope] * 2, [-1, 1], label, variant)
        marks.note(ax, tr("and one at 20 →"), 3.5, 0, (0, 16), "right")
        ax.set(xlim=(-0.2, 3.5), ylim=(-1, 1), yticks=[], xlabel="x", aspect=0.6)

    return Figure(name, caption, draw)
