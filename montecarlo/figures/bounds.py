"""What the Bayes error allows of a neighbour rule, and where a problem lies within that."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np

import theory
from montecarlo.engines.estimate import Estimate, as_estimate
from montecarlo.language import power, tr
from montecarlo.limits import whole
from montecarlo.plotting import marks
from montecarlo.plotting.look import Look, drawing
from montecarlo.plotting.marks import Axes, literal
from montecarlo.sweeps import sweep_rows
from montecarlo.sweeps.grid import listed
from theory import InputError, Problem, load_problem

MOST_CURVES = 12
BY_SIZE = "x+1234_|<>p."  # markers
Simulated = Mapping[Problem, Estimate]


def plot_cover_hart(
    problem: Any = None,
    *,
    classes: Any = None,
    n: Any = None,
    seed: int = 0,
    limits: Simulated | None = None,
    ax: Axes = None,
    **look: Unpack[Look],
) -> Axes:
    """The band for each number of classes, with each problem's 1-NN limit, and its error at `n`.

    `limits` are simulated ones, to be drawn in place of the exact.
    """
    problems = [_clean(each) for each in several(problem)]
    found = limits or {each: as_estimate(each.expect(theory.nn_error)) for each in problems}
    asked = [whole("classes", c, (2, 10**4)) for c in several(classes)]
    counts = few(sorted({*asked, *(each.classes for each in found)})) or [2, 3, 10]
    with drawing(ax, text="".join(each.name for each in found), **look) as (ax,):
        for c in counts:
            bayes = np.linspace(0, 1 - 1 / c, 60)
            upper = theory.cover_hart(bayes, c)
            ax.fill_between(bayes, bayes, upper, color=marks.ink(), alpha=0.05, lw=0)
            marks.bound(ax, bayes, upper, tr("upper bound"))
            marks.note(ax, f"c = {c}", bayes[-1], bayes[-1], (8, -12), "left")
        marks.bayes(ax, bayes[[0, -1]], bayes[[0, -1]], tr("lower bound: P = P*"))
        for series, (each, limit) in enumerate(found.items()):
            marks.simulated(ax, [each.bayes.value], [limit], literal(each.name), series)
            _at_finite_n(ax, each, 1, n, seed, series)
        _explain_finite_n(ax, n, problems)
        ax.set(xlabel=tr("Bayes error P*"), ylabel=tr("1-NN limit P"), xlim=(0, 1.14 * bayes[-1]))
    return ax


def plot_knn_bounds(
    problem: Any = None,
    *,
    k: Any = (1, 3, 9),
    n: Any = None,
    seed: int = 0,
    limits: Mapping[int, Estimate] | None = None,
    ax: Axes = None,
    **look: Unpack[Look],
) -> Axes:
    """The bounds C_k for two classes, with a problem's limits, and its errors at `n`.

    `limits` are simulated ones by k, to be drawn in place of the exact.
    """
    ks, grid = few([whole("k", each) for each in listed(k)]), np.linspace(0, 0.5, 101)
    problems = [_clean(each) for each in several(problem)]
    if any(each.classes > 2 for each in problems):
        raise InputError("the bounds C_k are for two classes; cover-hart takes any number")
    with drawing(ax, text="".join(each.name for each in problems), **look) as (ax,):
        for series, k in enumerate(ks):
            style = {"color": marks.colour(series), "dashes": marks.dashes(series), "lw": 1.8}
            ax.plot(grid, theory.knn_bound(grid, k), label=tr("bound, k = {k}", k=k), **style)
            for each in problems:
                limit = (limits or {}).get(k) or as_estimate(each.expect(theory.knn_error, k))
                marks.simulated(ax, [each.bayes.value], [limit], tr("limit, k = {k}", k=k), series)
                _at_finite_n(ax, each, k, n, seed, series)
        for each in problems:
            marks.note(ax, literal(each.name), each.bayes.value, each.bayes.value, (6, -16), "left")
        marks.bayes(ax, [0, 0.5], [0, 0.5], tr("lower bound: P = P*"))
        _explain_finite_n(ax, n, problems)
        ax.set(xlabel=tr("Bayes error P*"), ylabel=tr("error of k-NN"))
    return ax


def several(values: Any) -> Sequence[Any]:
    return [] if values is None else listed(values)


def few(values: list[int]) -> list[int]:
    if len(values) > MOST_CURVES:
        raise InputError(f"a figure may have {MOST_CURVES} curves, not {len(values)}")
    return values


def _clean(source: Any) -> Problem:
    if (problem := load_problem(source)).label_noise:
        raise InputError(f"the bounds are for true labels, and {problem.name} has label noise")
    return problem


def _at_finite_n(ax: Axes, problem: Problem, k: int, n: Any, seed: int, series: int) -> None:
    """In the series' colour, with a marker for each N."""
    sizes = few([whole("n", each) for each in several(n)])
    rows = sweep_rows(problem, "knn", sizes, k=k, se=2e-3, seed=seed) if sizes else []
    for row in rows:
        style = {"marker": BY_SIZE[sizes.index(row["n"])], "ms": 9, "ls": ""}
        point = row["bayes"], row["error"], row["error_high"] - row["error"]
        ax.errorbar(*point, color=marks.colour(series), **style)
        ax.plot([], [], color=marks.ink(), label=f"N = {power(row['n'])}", **style)


def _explain_finite_n(ax: Axes, n: Any, problems: list[Problem]) -> None:
    if n is not None and problems:
        marks.remark(ax, tr("at a finite N, the error may lie above the bound"), "left")
