"""Figures of a kind that many claims use: a problem, rules on one sample, and errors at a point."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

import montecarlo as mc
from montecarlo.claims.evidence import Figure
from montecarlo.claims.lab import Lab
from montecarlo.claims.verdicts import Reading
from montecarlo.engines.estimate import Estimate, combined
from montecarlo.language import tr
from montecarlo.plotting import marks
from montecarlo.plotting.marks import Axes
from theory import Array, Problem

RARER = np.linspace(0, 0.5, 51)
POSTERIORS = np.c_[1 - RARER, RARER]
Curves = Mapping[str, Callable[[Array], Array]]


def picture(name: str, problem: Problem | str, caption: str) -> Figure:
    return Figure(name, caption, lambda *axes: mc.plot_problem(problem, ax=axes), panels=2)


def regions(
    lab: Lab, name: str, problem: Problem | str, rules: Sequence[str], caption: str, n: int = 200
) -> Figure:
    def draw(*axes: Axes) -> None:
        mc.plot_boundary(problem, rules, n=n, seed=lab.seed, ax=axes)

    return Figure(name, caption, draw, len(rules))


def at_a_point(
    name: str,
    caption: str,
    formulas: Curves,
    bounds: Curves | None = None,
    simulated: Mapping[str, Mapping[float, Estimate]] | None = None,
    relative: bool = False,
) -> Figure:
    """Two classes' error against the rarer one's posterior r, or `relative` to r."""
    rows = slice(int(relative), None)
    r, eta = RARER[rows], POSTERIORS[rows]
    unit = r if relative else 1

    def draw(ax: Axes) -> None:
        for variant, (label, formula) in enumerate(formulas.items()):
            marks.limit(ax, r, formula(eta) / unit, label, variant)
        for label, bound in (bounds or {}).items():
            marks.bound(ax, r, bound(r) / unit, label)
        for series, (label, found) in enumerate((simulated or {}).items()):
            errors = [combined([1 / at if relative else 1], [e]) for at, e in found.items()]
            marks.simulated(ax, list(found), errors, label, series)
        marks.bayes(ax, r, r / unit)
        height = tr("error at the point ÷ r") if relative else tr("error at the point")
        ax.set(xlabel=tr("posterior of the rarer class, r"), ylabel=height)

    return Figure(name, caption, draw)


def against_n(
    name: str,
    caption: str,
    formulas: Curves,
    found: Mapping[int, Reading | Estimate],
    span: tuple[float, float],
    **axis: Any,
) -> Figure:
    sizes = np.geomspace(*span, 60)
    errors = [each.estimate if isinstance(each, Reading) else each for each in found.values()]

    def draw(ax: Axes) -> None:
        for variant, (label, formula) in enumerate(formulas.items()):
            marks.limit(ax, sizes, formula(sizes), label, variant)
        marks.simulated(ax, list(found), errors, tr("simulated"))
        ax.set(
            **{"xscale": "log", "xlabel": tr("sample size N"), "ylabel": tr("error rate")} | axis
        )

    return Figure(name, caption, draw)
