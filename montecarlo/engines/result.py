"""From a cell's sums over its units to estimates whose standard errors can be trusted."""

import math
from dataclasses import dataclass, replace

import numpy as np

from montecarlo.engines.cell import RATES, Cell, Precision
from montecarlo.engines.estimate import Estimate, Sums, as_estimate
from montecarlo.engines.protocol import Engine
from theory import InputError, Integral


@dataclass(frozen=True)
class Result:
    cell: Cell
    precision: Precision
    estimates: dict[str, Estimate]
    units: int

    @property
    def error(self) -> Estimate:
        return self.estimates["error"]

    @property
    def measures(self) -> dict[str, Estimate]:
        """The estimates, and the error less the Bayes error."""
        bayes, accuracy = self.cell.problem.bayes
        excess = self.error.shifted(as_estimate(Integral(-bayes, accuracy)))
        return self.estimates | {"excess": excess}


def result_of(cell: Cell, precision: Precision, engine: Engine, sums: Sums, looks: int) -> Result:
    if not sums.finite:
        raise InputError(f"{cell}: a point or its posterior is NaN or infinite")
    estimates = {
        measure: Estimate(sums.mean(measure), sums.se(measure), sums.units - 1, looks)
        for measure in sums.measures
    }
    unmet = engine.unseen(cell, precision, sums.units)
    controls = {rate: as_estimate(c) for rate, c in engine.controls(cell, precision).items()}

    def allow(measure: str, least: float, more: float) -> None:
        own = estimates[measure]
        own = Estimate(own.value, math.hypot(max(own.se, least), more), own.freedom, looks)
        if cell.gap:  # what was simulated, without the control's integral
            estimates[f"{measure}_remainder"] = own
        estimates[measure] = own.shifted(controls[measure]) if measure in controls else own

    if cell.rule.rejects:
        allow("reject", unmet.reject, unmet.samples)
    # An unmet reject takes away an error as likely as any other, and an unmet accept adds one.
    error = estimates["error"].value + (controls["error"].value if "error" in controls else 0)
    accepted = 1 - estimates["reject"].value if cell.rule.rejects else 1
    share = min(max(error / accepted, 0), 1) if accepted > 1e-12 else 0.5
    rare = math.hypot(unmet.regret, share * unmet.reject)
    allow("error", rare, unmet.samples)
    if cell.problem.loss:
        dearest = np.max(cell.problem.loss)
        allow("risk", dearest * rare, dearest * unmet.samples)
    if cell.versus:
        swapped = replace(cell, rule=cell.versus, versus=cell.rule)
        other = engine.unseen(swapped, precision, sums.units)
        least = math.hypot(rare, other.regret, other.reject / 2)
        allow("difference", least, max(unmet.samples, other.samples))
    if cell.rule.rejects and accepted > 1e-12:
        # By the delta method, error/accepted varies as error + share · reject does.
        integrals = sum(controls[rate].se for rate in RATES if rate in controls)
        seen = max(sums.se("error", "reject", share), unmet.regret)
        se = float(np.linalg.norm([seen, unmet.samples, integrals])) / accepted
        estimates["accepted_error"] = replace(estimates["error"], value=share, se=se)
    return Result(cell, precision, estimates, sums.units)
