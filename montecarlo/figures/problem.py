"""A problem's densities, posterior and Bayes boundary."""

from typing import Any, Unpack

import numpy as np

from montecarlo.figures.view import View
from montecarlo.language import tr
from montecarlo.plotting import marks
from montecarlo.plotting.look import Look, drawing, one_or_all
from montecarlo.plotting.marks import Axes
from theory import Array, load_problem
from theory.distributions import Mixture

POINTS = 900


def plot_problem(problem: Any = "ripley", *, ax: Axes = None, **look: Unpack[Look]) -> Axes:
    """The classes, and beside them the posterior. Given one axes, it draws the classes alone."""
    view, panels = View(load_problem(problem)), 2 if ax is None else min(np.size(ax), 2)
    with drawing(ax, panels, **look) as axes:
        on_the_line = view.problem.dim == 1
        parts = (_densities, _posterior_curves) if on_the_line else (_sample, _posterior_map)
        for each, draw in zip(axes, parts, strict=False):
            draw(each, view)
            if not on_the_line:
                view.frame(each)
                view.bayes_boundary(each)
        if on_the_line:
            _cuts(axes, view)
    return one_or_all(axes)


def _densities(ax: Axes, view: View) -> None:
    problem, law, x = view.problem, view.problem.law, view.xs
    if not isinstance(law, Mixture):
        sample, edges = problem.sample(10**5, 0)[0], x[:: len(x) // 50]
        shares = problem.posterior(sample).T / len(sample) / np.diff(edges)[0]
        curves = np.array([np.histogram(sample[:, 0], edges, weights=w)[0] for w in shares])
        _by_class(ax, (edges[1:] + edges[:-1]) / 2, curves, filled=True)
    elif (smooth := law.continuous)[1] is not None:
        log_density, eta = smooth[1].density_and_posterior(x[:, None])
        curves = smooth[0] * np.exp(log_density) * eta.T
        _by_class(ax, x, curves, filled=True)
        if law.has_poles:
            ax.set_ylim(top=2 * np.quantile(curves.max(axis=0), 0.98))
    if problem.has_atoms:
        places, masses = law.atoms[0][:, 0], law.by_class(law.atoms[1])  # type: ignore[union-attr]
        for label, own in enumerate(masses):
            ax.vlines(places, 0, own, marks.class_style(label)["color"], alpha=0.5)
        _at_atoms(ax, places, np.where(masses > 0, masses, np.nan))
    name = tr("prior × density or probability") if problem.has_atoms else tr("prior × density")
    ax.set(xlim=view.window[:2], ylim=(0, None), xlabel="x", ylabel=name)


def _posterior_curves(ax: Axes, view: View) -> None:
    if np.isfinite(curves := view.posterior()[: len(view.xs)].T).any():
        _by_class(ax, view.xs, curves)
    if view.problem.has_atoms:
        places = view.problem.mixture.atoms[0]
        _at_atoms(ax, places[:, 0], view.problem.posterior(places).T)
    ax.set(xlim=view.window[:2], ylim=(-0.03, 1.03), xlabel="x", ylabel=tr("posterior"))


def _by_class(ax: Axes, x: Array, curves: Array, filled: bool = False) -> None:
    for label, curve in enumerate(curves):
        colour, dashes = marks.class_style(label)["color"], ((), *marks.DASHES)[label % 6]
        ax.plot(x, curve, color=colour, dashes=dashes, lw=2, label=marks.class_name(label))
        if filled:
            ax.fill_between(x, curve, color=colour, alpha=0.12, lw=0)


def _at_atoms(ax: Axes, x: Array, heights: Array) -> None:
    for label, own in enumerate(heights):
        ax.plot(x, own, ls="", label=marks.class_name(label), **marks.class_style(label))


def _cuts(axes: list[Axes], view: View) -> None:
    """Halfway between two points of the problem at which the Bayes rule differs."""
    problem, x, eta = view.problem, view.xs, view.posterior()[: len(view.xs)]
    if np.isnan(eta).all():
        x = np.sort(problem.mixture.atoms[0][:, 0])
        eta = problem.posterior(x[:, None])
    x, eta = x[known := ~np.isnan(eta[:, 0])], eta[known]
    changes = np.flatnonzero(np.diff(view.merits(eta).round(9).argmax(axis=1)))
    for ax in axes:
        for cut in (x[changes] + x[changes + 1]) / 2:
            ax.axvline(cut, color=marks.ink(), lw=1.5)
    if len(changes):
        marks.bayes(axes[0], [], [], tr("Bayes boundary"))


def _sample(ax: Axes, view: View) -> None:
    problem, law = view.problem, view.problem.law
    x, y = problem.sample(POINTS, 1)
    marks.points(ax, view.placed(x, y), y, size=10)
    ax.set_title(tr("the classes"))
    if problem.dim > 2 or not isinstance(law, Mixture) or law.has_atoms:
        return
    for label, density in enumerate(np.exp(law.log_densities(view.grid)).T):
        if 0 < (top := np.quantile(density, 0.998)) < np.inf:
            levels, colour = top * np.array([0.1, 0.4, 0.8]), marks.class_style(label)["color"]
            ax.contour(*view.on_grid(density), levels, colors=[colour], linewidths=1)


def _posterior_map(ax: Axes, view: View) -> None:
    """Of the first class if there are two, and otherwise the largest."""
    problem = view.problem

    def shown(eta: Array) -> Array:
        return eta[:, 0] if problem.classes == 2 else eta.max(axis=1)

    scale = {"cmap": marks.colour_map("cividis"), "vmin": 0, "vmax": 1}
    if problem.dim == 2 and not problem.has_atoms:
        values = view.on_grid(shown(view.posterior()))[2]
        image = ax.imshow(values, origin="lower", extent=view.window, alpha=0.8, **scale)
    else:  # a plane through it would not show what happens at the points
        x, y = problem.sample(POINTS, 1)
        image = ax.scatter(*view.placed(x, y).T, 14, shown(problem.posterior(x)), lw=0, **scale)
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1)))
    ax.set_title(tr("posterior of class A") if problem.classes == 2 else tr("largest posterior"))
