"""Errors against rejects."""

from typing import Any, Unpack

import numpy as np

from montecarlo.engines.estimate import Estimate
from montecarlo.figures.bounds import few, several
from montecarlo.language import power, tr
from montecarlo.limits import whole
from montecarlo.plotting import marks
from montecarlo.plotting.look import Look, drawing
from montecarlo.plotting.marks import Axes
from montecarlo.sweeps import sweep_rows
from montecarlo.sweeps.grid import listed
from theory import ChowCurve, Problem, load_problem
from theory.integration import Effort
from theory.rejecting import limits_by_quorum, quorums

MOST_VOTES, MOST_LABELS = 1000, 5  # quorums that are named on one curve
FOR_THE_EYE = Effort(accuracy=5e-4, most_batches=8)


def plot_reject(
    problem: Any = "gaussians",
    *,
    k: Any = (3, 9),
    n: Any = None,
    seed: int = 0,
    ax: Axes = None,
    **look: Unpack[Look],
) -> Axes:
    """The limit of each (k, k′) rule against Chow's curve, and its rates at `n`."""
    problem = load_problem(problem)
    ks = few([whole("k", each, (1, MOST_VOTES)) for each in listed(k)])
    rough = problem.with_effort(FOR_THE_EYE)
    curves = {k: limits_by_quorum(rough, k) for k in ks}
    with drawing(ax, **look) as (ax,):
        most = max(rates[-1, 1] for rates in curves.values())
        reach = np.linspace(0, min(1.1 * most + 0.01, 1), 80)
        marks.bayes(ax, reach, ChowCurve(rough).error(reach), tr("Chow's rule"))
        for series, (k, rates) in enumerate(curves.items()):
            style = marks.style_of(series) | {"dashes": marks.dashes(series)}
            ax.plot(*rates.T[::-1], label=tr("limit, k = {k}", k=k), **style)
            named = list(zip(quorums(k), rates, strict=True))[:: -1 - k // 2 // MOST_LABELS]
            for quorum, (error, reject) in named:
                marks.note(ax, str(quorum), reject, error, (5, 3), "left", colour=style["color"])
        for series, size in enumerate(several(n), len(ks)):
            _simulated(ax, problem, max(ks), size, seed, series)
        marks.remark(ax, tr("numbers are quorums"), "right")
        ax.margins(0.1)
        ax.set(xlabel=tr("reject rate"), ylabel=tr("error rate"))
    return ax


def _simulated(ax: Axes, problem: Problem, k: int, n: int, seed: int, series: int) -> None:
    rows = sweep_rows(problem, "reject", n, k=k, quorum=quorums(k), se=2e-3, seed=seed)
    rejects, errors = ([Estimate(r[m], r[f"{m}_se"]) for r in rows] for m in ("reject", "error"))
    marks.simulated(ax, rejects, errors, f"k = {k}, N = {power(n)}", series)
