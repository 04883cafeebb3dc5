"""Figures for section 5.4."""

import numpy as np

import montecarlo as mc
from montecarlo.claims.evidence import Figure
from montecarlo.claims.lab import Lab
from montecarlo.language import tr
from montecarlo.plotting import marks
from montecarlo.plotting.marks import Axes
from theory import ChowCurve, Problem
from theory.rejecting import limits_by_quorum


def trade_off(lab: Lab, problem: Problem, chow: ChowCurve) -> Figure:
    results = lab.sweep(problem, "reject", 200, k=9, quorum=range(5, 10), repeats=200, queries=200)
    limits = {k: limits_by_quorum(problem, k) for k in (3, 9)}

    def draw(left: Axes, right: Axes) -> None:
        mc.plot_reject(problem, k=list(limits), ax=left)
        marks.bayes(right, chow.costs, chow.risks, tr("Chow's rule"))
        for series, rates in enumerate(limits.values()):
            best = np.min(rates[:, :1] + rates[:, 1:] * chow.costs, axis=0)
            right.plot(chow.costs, best, color=marks.colour(series), dashes=marks.dashes(series))
        rejects, errors = ([r.estimates[rate] for r in results] for rate in ("reject", "error"))
        marks.simulated(left, rejects, errors, "k = 9, N = 200", 2)
        right.set(xlabel=tr("cost of a reject"), ylabel=tr("risk, at the best quorum"))

    caption = tr(
        "{problem}: errors against rejects as the quorum rises, and risk against the cost of a"
        " reject. No rule passes Chow's, and the (k, k′) rules approach it.",
        problem=problem.name,
    )
    return Figure("reject-chow", caption, draw, panels=2)
