"""Figures for section 3.2."""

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


def machine_and_ellipse(equal: Problem, unequal: Problem, rng: np.random.Generator) -> Figure:
    samples = [problem.sample(240, rng) for problem in (equal, unequal)]

    def draw(left: Axes, right: Axes) -> None:
        window = (-4, 4, -3.2, 3.4)
        marks.regions(left, window, mc.Fisher().fit(*samples[0]).predict)
        marks.regions(right, window, lambda x: unequal.posterior(x).argmax(axis=1))
        for ax, problem, sample in zip((left, right), (equal, unequal), samples, strict=True):
            marks.points(ax, *sample, size=20)
            marks.bayes_boundary(ax, window, problem.posterior)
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
            marks.plane(above, (-5, 5, -3.2, 3.2), lambda points: points[:, 0])
            marks.points(above, x, y, size=20)
            marks.limit(
                above, [-7 * w[0], 7 * w[0]], [-7 * w[1], 7 * w[1]], tr("direction of projection")
            )
            above.set_title(title)
            edges = np.histogram_bin_edges(x @ w, 22)
            for label, hatch in enumerate((None, "///")):
                colour = marks.CLASSES[label][0]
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
        marks.plane(left, (-1.3, 1.9, -1.3, 1.9), lambda points: points[:, 0])
        marks.points(left, x, y, size=30)
        steps = np.unique(np.geomspace(1, len(trace), 4).round().astype(int))
        for variant, step in enumerate(steps[::-1]):
            w0, w = trace[step - 1, 0], trace[step - 1, 1:]
            ends = -w0 * w / (w @ w) + np.outer([-9, 9], [-w[1], w[0]]) / np.linalg.norm(w)
            dashes = marks.DASHES[variant - 1] if variant else ()
            style = {"color": marks.COLOURS[5], "dashes": dashes, "lw": 1.2 if variant else 2.4}
            left.plot(*ends.T, label=tr("after update {step}", step=step), **style)
        margins = list(counts)
        marks.bound(right, margins, [c[1].mean() for c in counts.values()], tr("mean bound (R/γ)²"))
        marks.gaps(
            right, margins, [Estimate.mean(c[0]) for c in counts.values()], tr("mean updates")
        )
        right.set(xscale="log", xlabel=tr("margin"), ylabel=tr("updates"))
        right.invert_xaxis()

    caption = tr("The perceptron's boundary as it learns, and its updates as the margin shrinks.")
    return Figure("perceptron-converges", caption, draw, panels=2)
