"""Section 5.4: rules that may reject."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import theory
from montecarlo.claims import witness
from montecarlo.claims.evidence import Evidence, Note
from montecarlo.claims.figures import rejecting as figures
from montecarlo.claims.figures import usual
from montecarlo.claims.lab import Lab
from montecarlo.claims.limit import SIZES, informative_part
from montecarlo.claims.many_votes import votes_among
from montecarlo.claims.statement import claim
from montecarlo.claims.verdicts import LOCAL_TOLERANCE, Reading, Tolerance
from montecarlo.engines.cell import RATES
from montecarlo.engines.estimate import Estimate, as_estimate, combined
from montecarlo.language import power, tr
from theory import Array, Integral, Problem, chow_risk
from theory.rejecting import chow_rates

TITLE = "5.4 Rejecting"
COST = 0.2375  # of a reject; not a round number, on which a problem's r might have an atom
FINE = Tolerance.of(0, LOCAL_TOLERANCE)


def _strict_rule(problem: Problem) -> dict[str, int]:
    """One that rejects some queries; where few are clear, (5, 4) would accept too few to count."""
    return {"k": 5, "quorum": 4} if problem.bayes.value < 0.7 else {"k": 3, "quorum": 2}


def _each(
    problem: Problem, rates: Callable[..., Array], rule: dict[str, int]
) -> dict[str, Integral]:
    """The error and reject rates, each integrated to its own accuracy."""
    return {
        measure: problem.expect(lambda eta, i=i: rates(eta, **rule)[:, i])
        for i, measure in enumerate(RATES)
    }


@claim
def reject_rates(lab: Lab) -> Evidence:
    r"""With $g_i = \Pr[\mathrm{Bin}(k, \eta_i) \ge k']$ and $g_0 = 1 - \sum_i g_i$, the $(k, k')$
    rule errs at $\mathrm{E}[\sum_i g_i (1 - \eta_i)]$ and rejects at $\mathrm{E}[g_0]$. A higher
    quorum trades errors for rejects. With two classes, the (2, 2) rule rejects at the rate $P$
    and errs at $P/2 \le P^*$.

    The quorum $k'$ is more than $k/2$. Both rates are shares of all queries.

    Read both limits of the (5, 4) rule, or of (3, 2) if $P^* > 0.7$, and count its errors
    and rejects. Compare quorums 4 and 5, and read the limits of (2, 2).
    """
    problem = lab.problem("gaussians")
    rule: dict[str, Any] = _strict_rule(problem)
    for measure, stated in _each(problem, theory.reject_rates, rule).items():
        for reading in lab.witnessed(problem, "reject", measure=measure, **rule):
            yield reading.equals(stated)
    _, eta = lab.bench.posteriors(problem, 0)
    errors, rejects = (theory.reject_rates(eta, 5, 5) - theory.reject_rates(eta, 5, 4)).T
    yield Reading(tr("greatest change in error, from quorum 4 to 5"), errors.max()).at_most(0)
    yield Reading(tr("least change in reject rate, from quorum 4 to 5"), rejects.min()).at_least(0)
    if problem.classes == 2:
        nn = problem.expect(theory.nn_error)
        for measure, share, name in (("reject", 1, "P"), ("error", 0.5, "P/2")):
            (reading,) = lab.limit(problem, "reject", k=2, measure=measure, engine="local")
            yield reading.equals(Integral(share * nn.value, nn.accuracy), name)
        yield reading.at_most(problem.bayes, "P*")
    if not lab.own:
        caption = tr("Where the (k, k′) rule rejects, on 300 points of Ripley's problem.")
        rules = "reject:k=9,quorum=7", "reject:k=9,quorum=9"
        yield usual.regions(lab, "reject-rates", "ripley", rules, caption, 300)


@claim
def reject_chow(lab: Lab) -> Evidence:
    r"""Chow's rule rejects where $r(x) > t$. No rule errs less at the same reject rate, and its
    curve has slope $-t$. With a cost $t$ for a reject and 1 for an error, it has the least risk.
    The $(k, k')$ rule tends to it as $k$ grows with $k'/k \to 1 - t$.

    For the last part, $t < \frac{1}{2}$ and $\Pr[r = t] = 0$. The curve has a slope only where $r$
    has a density.

    Simulate Chow's rule, and the $(k, k')$ rule at $k = 10^{12}$. A rule lies above the curve
    exactly when its risk is at least Chow's at every cost, so compare the risks of small $k$ at the
    cost where they come closest. A chord of the curve has a slope between those of its ends.
    """
    problem = lab.problem("gaussians")
    least = problem.expect(chow_risk, COST)
    weights, eta = lab.bench.posteriors(problem, 0)
    remainder = Estimate.mean(weights * (_risks(_chow(eta), eta) - chow_risk(eta, COST)))
    name = tr("risk of Chow's rule at cost {cost}", cost=COST)
    simulated = combined([1, 1], [as_estimate(least), remainder])
    yield Reading(f"{problem.name}: {name}", simulated, FINE, remainder=remainder).equals(least)
    if not lab.screening:
        rule = "chow", lambda _, eta: _chow(eta)
        yield witness.of_decisions(lab.bench, problem, name, *rule, COST).equals(least)
    yield from _large_k(lab, problem, least)

    curve = theory.ChowCurve(problem)
    if lab.reaches(problem):
        work: dict[str, Any] = {"engine": "local", "gap": True, "repeats": 2, "queries": 512}
        part = informative_part(problem)
        for result in lab.bench.sweep(part, "reject", SIZES[-1], k=5, quorum=(3, 4, 5), **work):
            reject = result.estimates["reject"].value
            cost = curve.costs[1:][np.argmax((curve.risks - curve.costs * reject)[1:])]
            name = tr(
                "risk of (5, {quorum}) above Chow's, at cost {cost:.3f}, N = {n}",
                quorum=result.cell.vote.quorum,
                cost=cost,
                n=power(result.cell.n),
            )
            # As one integral, whose error vanishes where the rule is as good as Chow's.
            above = as_estimate(problem.expect(_above_chow, result.cell.vote.quorum, cost))
            left = (result.estimates[f"{rate}_remainder"] for rate in ("error", "reject"))
            tolerance = FINE.at(problem.expect(chow_risk, cost).value)
            yield Reading(name, combined([1, 1, cost], [above, *left]), tolerance).at_least(0)

    low, high = COST - 0.002, COST + 0.002
    chords = weights @ (chow_rates(eta, high) - chow_rates(eta, low))
    if chords[1]:
        slope = Reading(tr("slope of Chow's curve about t = {t}", t=COST), chords[0] / chords[1])
        yield slope.at_least(-high)
        yield slope.at_most(-low)
    yield partial(figures.trade_off, lab, problem, curve)


def _above_chow(eta: Array, quorum: int, cost: float) -> Array:
    return theory.reject_rates(eta, 5, quorum) @ [1, cost] - chow_risk(eta, cost)


def _chow(eta: Array) -> Array:
    """The likeliest class, or −1 for a reject if it is not likely enough."""
    return np.where(eta.max(axis=1) >= 1 - COST, eta.argmax(axis=1), -1)


def _risks(decided: Array, eta: Array) -> Array:
    wrong = np.sum(eta * (np.arange(eta.shape[1]) != decided[:, None]), axis=1)
    return np.where(decided < 0, COST, wrong)


def _large_k(lab: Lab, problem: Problem, least: Integral) -> Evidence:
    k = 10**12
    votes = votes_among(lab.bench, problem, 10**96, k)
    eta, quorate = votes.posterior, votes.shares.max(axis=1) >= 1 - COST
    excess = _risks(np.where(quorate, votes.decided, -1), eta) - _risks(_chow(eta), eta)
    # The two rules differ only where the votes stray across the threshold, and then by as much.
    across = votes.stray * (abs(eta.max(axis=1) - (1 - COST)) <= votes.stray)
    name = tr("{problem}: risk above Chow's, k = {k}", problem=votes.problem.name, k=power(k))
    yield Reading(name, votes.mean(excess), FINE.at(least.value), votes.mean(across)).equals(0)


@claim
def edit_reject(lab: Lab) -> Evidence:
    r"""Judge each training point by the $(k, k')$ rule: drop it if misclassified, and move it to a
    reject class if rejected. With $S = g_0 + \sum_i \eta_i g_i$, 1-NN on the result errs at
    $\mathrm{E}[\sum_i \eta_i g_i (1 - \eta_i)/S]$ and rejects at $\mathrm{E}[g_0/S]$.

    Every point is judged independently. The chapter's five steps judge each by the rest of the
    same sample, and have another limit.

    Use the rule of `reject-rates` with ratio inf on the local engine, and count the real rule's
    errors in close-ups. Under a flat posterior, run the chapter's five steps beside it.
    """
    problem = lab.problem("gaussians")
    rule: dict[str, Any] = _strict_rule(problem)
    for measure, stated in _each(problem, theory.edit_reject_rates, rule).items():
        for reading in lab.witnessed(problem, "edit-reject", ratio="inf", measure=measure, **rule):
            yield reading.equals(stated)
    if lab.own:
        return
    flat = lab.load("flat").expect(theory.edit_reject_rates, 5, 4)
    (five_steps,) = lab.sweep("flat", "edit-reject", 10**5, se=5e-4, watched=RATES, **rule)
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
    caption = tr("The (5, 4) rule, and 1-NN on the sample that it has edited.")
    rules = "reject:k=5,quorum=4", "edit-reject:k=5,quorum=4"
    yield usual.regions(lab, "edit-reject", "ripley", rules, caption, 300)
