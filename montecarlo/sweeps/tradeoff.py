"""Which (k, k′) rule to use, and how far it falls short of Chow's."""

from functools import partial
from typing import Any

from montecarlo.limits import check_k, cores, whole
from montecarlo.sweeps import sweep_rows
from montecarlo.sweeps.grid import listed
from montecarlo.sweeps.rows import Row
from theory import ChowCurve, InputError, Problem, chow_risk, load_problem, machine, risk
from theory.finite import finite_rates, has_finite_theory
from theory.rejecting import limits_by_quorum, quorums, rates_by_quorum


def best_reject_rule(
    problem: Any,
    *,
    error: float | None = None,
    cost: float | None = None,
    n: int | None = None,
    k: Any = range(1, 26),
    se: float = 5e-4,
    seed: int = 0,
    jobs: int | None = None,
) -> Row:
    """The (k, quorum) that errs at most `error` with the fewest rejects, or has the least risk
    when a reject has this `cost`: in the limit, or from n points.

    At finite n the rates are exact on the line. Elsewhere they are simulated to `se`, and the
    error target must then be met by the whole interval.
    """
    if len(goals := [goal for goal in (error, cost) if goal is not None]) != 1:
        raise InputError("give either an error target or a reject cost")
    if not 0 <= (goal := goals[0]) <= 1:
        raise InputError(f"the error target or reject cost must be from 0 to 1, not {goal}")
    problem = load_problem(problem)
    n = None if n is None else whole("n", n)
    if len(listed(k)) > 1000 or sum(ks := sorted({whole("k", each) for each in listed(k)})) > 10**4:
        raise InputError("that is too many (k, quorum) pairs to try: list fewer or smaller k")
    check_k(ks[0], n or ks[0])
    ks = [each for each in ks if each <= (n or each)]
    with machine.limited_to(cores(jobs)):
        if n is None or (problem.dim == 1 and has_finite_theory(problem)):
            rows = [row for each in ks for row in _exact_rows(problem, n, each)]
        else:
            rules = [f"reject:k={each},quorum={quorum}" for each in ks for quorum in quorums(each)]
            rows = sweep_rows(problem, rules, n, se=se, seed=seed, jobs=jobs)
        return _best(problem, rows, goal, by_cost=cost is not None)


def _best(problem: Problem, rows: list[Row], goal: float, by_cost: bool) -> Row:
    # Rounded, so that of rules that are equally good the one with the least k is chosen.
    if by_cost:
        best = min(rows, key=lambda row: round(float(risk(row["error"], row["reject"], goal)), 9))
        own = float(risk(best["error"], best["reject"], goal))
        least = float(problem.expect(chow_risk, goal).value)
        comparison = {"risk": own, "chow_risk": least, "excess_risk": own - least}
    else:
        meeting = [row for row in rows if (row.get("error_high") or row["error"]) <= goal]
        if not meeting:
            lowest = min(row["error"] for row in rows)
            most = max(row["k"] for row in rows)
            raise InputError(
                f"no rule with k up to {most} errs so little; the best is {lowest:.3g}"
            )
        best = min(meeting, key=lambda row: round(row["reject"], 9))
        fewest = ChowCurve(problem).reject(goal)
        comparison = {"chow_reject": fewest, "excess_reject": best["reject"] - fewest}
    shown = ("problem", "rule", "n", "k", "quorum", "error", "error_se", "reject", "reject_se")
    return {column: best.get(column) for column in shown} | comparison


def _exact_rows(problem: Problem, n: int | None, k: int) -> list[Row]:
    """One integral serves every quorum."""
    if n is None:
        found = limits_by_quorum(problem, k)
    else:
        found = finite_rates(problem, n, k, partial(rates_by_quorum, k=k)).value.reshape(-1, 2)
    cell = {"problem": problem.name, "rule": "reject", "n": n, "k": k}
    return [
        cell | {"quorum": quorum, "error": error, "reject": reject}
        for quorum, (error, reject) in zip(quorums(k), found.tolist(), strict=True)
    ]
