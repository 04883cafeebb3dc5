"""Figures for section 5.4."""

from typing import Any

import numpy as np

import montecarlo as mc
from montecarlo.claims.evidence import Figure
from montecarlo.claims.lab import Lab
from montecarlo.claims.limit import sizes_for
from montecarlo.language import power, tr
from montecarlo.plotting import marks
from montecarlo.plotting.marks import Axes
from theory import Array, ChowCurve, Problem, load_problem
from theory.rejecting import rates_by_quorum


def reject_region(lab: Lab) -> Figure:
    problem, window = load_problem("ripley"), (-1.25, 1, -0.3, 1.3)
    x, y = problem.sample(300, lab.rng("reject-region"))

    def draw(*axes: Axes) -> None:
        for ax, quorum in zip(axes, (7, 9), strict=True):
            rule = mc.Reject(9, quorum).fit(x, y)

            def decide(points: Array, rule: mc.Reject = rule) -> Array:
                labels = rule.predict(points)
                return np.where(labels == mc.REJECT, -1, labels).astype(int)

            marks.points(ax, x, y, size=20)
            marks.regions(ax, window, decide)
            marks.bayes_boundary(ax, window, problem.posterior)
            ax.set_title(f"(k, k′) = (9, {quorum})")

    caption = tr("Where the (k, k′) rule rejects, on 300 points of Ripley's problem.")
    return Figure("reject-rates", caption, draw, panels=2)


def trade_off(lab: Lab, problem: Problem, chow: ChowCurve) -> Figure:
    rule: dict[str, Any] = {"k": 9, "quorum": range(5, 10), "repeats": 200}
    runs = [lab.sweep(problem, "reject", 200, queries=200, **rule)]
    if lab.reaches(problem):
        huge = sizes_for(problem.dim)[0]
        runs.append(lab.sweep(problem, "reject", huge, engine="local", gap=True, queries=5, **rule))
    limits = {k: problem.expect(lambda eta, k=k: rates_by_quorum(eta, eta, k)) for k in (3, 9, 25)}
    curves = {k: limit.value.reshape(-1, 2) for k, limit in limits.items()}

    def draw(left: Axes, right: Axes) -> None:
        reach = np.linspace(0, min(1.05 * curves[25][-1, 1] + 0.01, 1), 80)
        marks.bayes(left, reach, chow.error(reach), tr("Chow's rule"))
        marks.bayes(right, chow.costs, chow.risks, tr("Chow's rule"))
        for variant, (k, rates) in enumerate(curves.items()):
            label = tr("limit, k = {k}", k=k)
            marks.limit(left, rates[:, 1], rates[:, 0], label, variant)
            best = np.min(rates[:, :1] + rates[:, 1:] * chow.costs, axis=0)
            marks.limit(right, chow.costs, best, label, variant)
        for series, results in enumerate(runs):
            rejects, errors = ([r.estimates[rate] for r in results] for rate in ("reject", "error"))
            marks.simulated(left, rejects, errors, f"k = 9, N = {power(results[0].cell.n)}", series)
        left.set(xlabel=tr("reject rate"), ylabel=tr("error rate"))
        right.set(xlabel=tr("cost of a reject"), ylabel=tr("risk, at the best quorum"))

    caption = tr(
        "{problem}: errors against rejects as the quorum rises, and risk against the cost of a"
        " reject. No rule passes Chow's, and the (k, k′) rules approach it.",
        problem=problem.name,
    )
    return Figure("reject-chow", caption, draw, panels=2)
