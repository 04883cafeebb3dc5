"""Section 5.4: rules that may reject."""

from typing import Any

import numpy as np

import theory
from montecarlo.claims.figures import rejecting as figures
from montecarlo.claims.lab import HUGE, Lab
from montecarlo.claims.statement import Evidence, Note, claim
from montecarlo.claims.verdicts import DIRECT_TOLERANCE, LOCAL_TOLERANCE, Reading
from montecarlo.engines.cell import RATES
from montecarlo.language import power, tr
from theory import Integral, chow_point, chow_risk, load_problem

TITLE = "5.4 Rejecting"


def _each(rates: Integral) -> list[tuple[str, Integral]]:
    return [(name, Integral(v, rates.accuracy)) for name, v in zip(RATES, rates.value, strict=True)]


def _is_even(*points: Integral) -> bool:
    """Whether r has a steady density between these points, so that Chow's curve has a slope."""
    first, second = np.diff([point.value[1] for point in points])
    return bool(abs(first - second) < 0.1 * abs(first + second))


@claim
def reject_rates(lab: Lab) -> Evidence:
    r"""With $g_i = \Pr[\mathrm{Bin}(k, \eta_i) \ge k']$ and $g_0 = 1 - \sum_i g_i$, the $(k, k')$
    rule errs at $\mathrm{E}[\sum_i g_i (1 - \eta_i)]$ and rejects at $\mathrm{E}[g_0]$. A higher
    quorum trades errors for rejects. With two classes, the (2, 2) rule rejects at the rate $P$
    and errs at $P/2 \le P^*$.

    The quorum $k'$ is more than $k/2$. Both rates are shares of all queries.

    Read both limits of the (5, 4) rule on both engines, and compare it with (5, 5) and (2, 2).
    """
    problem = lab.problem("gaussians")
    rates = problem.expect(theory.reject_rates, 5, 4)
    for measure, stated in _each(rates):
        for reading in lab.limit(
            problem, "reject", k=5, quorum=4, measure=measure, effect=rates.value[0]
        ):
            yield reading.equals(stated)
    fewer, more = problem.expect(theory.reject_rates, 5, 5).value - rates.value
    yield Reading(tr("change in error, from quorum 4 to 5"), fewer).at_most(0)
    yield Reading(tr("change in reject rate, from quorum 4 to 5"), more).at_least(0)
    if problem.classes == 2:
        nn = problem.expect(theory.nn_error)
        for measure, share, name in (("reject", 1, "P"), ("error", 0.5, "P/2")):
            reading = lab.limit(problem, "reject", k=2, measure=measure, effect=nn.value / 2)[0]
            yield reading.equals(Integral(share * nn.value, nn.accuracy), name)
        yield reading.at_most(problem.bayes, "P*")
    if not lab.own:
        yield figures.reject_region(lab)


@claim
def reject_chow(lab: Lab) -> Evidence:
    r"""Chow's rule rejects where $r(x) > t$. No rule errs less at the same reject rate, and its
    curve has slope $-t$. With a cost $t$ for a reject and 1 for an error, it has the least risk.
    The $(k, k')$ rule tends to it as $k$ grows with $k'/k \to 1 - t$.

    For the last part, $t < \frac{1}{2}$ and $\Pr[r = t] = 0$. The curve has a slope only where $r$
    has a density.

    A rule lies above the curve exactly when its risk is at least Chow's at every cost, so compare
    simulated risks at the cost where they come closest. Check the rest by quadrature.
    """
    problem, t = lab.problem("gaussians"), 0.2375
    curve = theory.ChowCurve(problem)
    rule: dict[str, Any] = {"k": 9, "quorum": range(5, 10), "watched": RATES}
    runs = [lab.sweep(problem, "reject", 200, se=1.5e-4, **rule)]
    if lab.reaches(problem):
        runs.append(lab.sweep(problem, "reject", HUGE, engine="local", se=2e-5, **rule))
    for results, tolerance in zip(runs, (DIRECT_TOLERANCE, LOCAL_TOLERANCE), strict=False):
        for result in results[::2]:
            reject = result.estimates["reject"].value
            cost = curve.costs[1:][np.argmax((curve.risks - curve.costs * reject)[1:])]
            name = tr(
                "risk of (9, {quorum}) at cost {cost:.3f}, N = {n}",
                quorum=result.cell.quorum,
                cost=cost,
                n=power(result.cell.n),
            )
            yield Reading(name, result.risk(cost), tolerance).at_least(
                problem.expect(chow_risk, cost), "Chow"
            )
    below, at, above = (chow_point(problem, t + step) for step in (-0.01, 0, 0.01))
    errors, rejects = above.value - below.value
    if rejects < -(10**5) * at.accuracy and _is_even(below, at, above):
        name = tr("slope of Chow's curve at t = {t}", t=t)
        yield Reading(name, errors / rejects, 0.001).equals(-t, "−t")
    k = 80_000
    rates = problem.expect(theory.reject_rates, k, round(k * (1 - t)))
    for (rate, found), (_, stated) in zip(_each(rates), _each(at), strict=True):
        name = tr("error at k = 80,000") if rate == "error" else tr("reject rate at k = 80,000")
        yield Reading(name, found, LOCAL_TOLERANCE, settled=False).equals(stated, "Chow")
    yield figures.trade_off(problem, curve, runs)


@claim
def edit_reject(lab: Lab) -> Evidence:
    r"""Judge each training point by the $(k, k')$ rule: drop it if misclassified, and move it to a
    reject class if rejected. With $S = g_0 + \sum_i \eta_i g_i$, 1-NN on the result errs at
    $\mathrm{E}[\sum_i \eta_i g_i (1 - \eta_i)/S]$ and rejects at $\mathrm{E}[g_0/S]$.

    Every point is judged independently. The chapter's five steps judge each by the rest of the
    same sample, and have another limit.

    Use the (5, 4) rule with ratio inf on the local engine. The direct witness is ratio 128 under a
    flat posterior, where the chapter's five steps are run beside it.
    """
    problem, rule = lab.problem("gaussians"), "edit-reject:k=5,quorum=4"
    rates = problem.expect(theory.edit_reject_rates, 5, 4)
    for measure, stated in _each(rates):
        for reading in lab.limit(
            problem, rule, ratio="inf", measure=measure, effect=rates.value[0]
        ):
            yield reading.equals(stated)
    if lab.own:
        return
    flat = load_problem("flat").expect(theory.edit_reject_rates, 5, 4)
    work: dict[str, Any] = {"ratio": 128, "repeats": 2400, "queries": 2000}
    for (measure, stated), tolerance in zip(_each(flat), (DIRECT_TOLERANCE, 0.007), strict=True):
        yield lab.read("flat", rule, 10**5, measure=measure, tolerance=tolerance, **work).equals(
            stated
        )
    (five_steps,) = lab.sweep("flat", rule, 10**5, se=5e-4, watched=RATES)
    error, reject = (five_steps.estimates[rate] for rate in RATES)
    finding = tr(
        "The chapter's five steps for editing with rejects also miss their formula. With posterior"
        " 0.8 on a line, the (5, 4) rule errs {error:.3f} and rejects {reject:.3f}, which is"
        " {less:.3f} fewer errors and {more:.3f} more rejects than it says (standard errors at most"
        " {se:.4f}).",
        error=error.value,
        reject=reject.value,
        less=flat.value[0] - error.value,
        more=reject.value - flat.value[1],
        se=max(error.se, reject.se),
    )
    yield Note(finding, headline=True)
