"""The verifier on problems that no claim was written on."""

from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import montecarlo as mc
from montecarlo.claims import FOR_A_WITNESS
from montecarlo.claims.verdicts import UNDERFLOW, overall
from tests.awkward import awkward_problem


def slightly_false(checks):
    """The claim with every stated value off by 6%, either way; and each equality off by
    twice its tolerance, which is at most two fifths of the effect."""
    equalities = [c for c in checks if c.relation == "="]
    for side in (-1, 1):
        for check in equalities:
            yield [restated(check, check.stated.value + side * 2 * check.tolerance)]
        if any(abs(check.stated.value) > UNDERFLOW for check in equalities):
            yield [restated(check, check.stated.value * (1 + side * 0.06)) for check in checks]


def restated(check, value):
    fixed = replace(check.reading, tolerance=check.tolerance)
    return check._replace(reading=fixed, stated=replace(check.stated, value=value))


def verdicts_on(seed, jobs=None):
    """The theorems' verdicts by name, and those of the false statements."""
    run = mc.verify(problem=awkward_problem(seed), seed=seed, jobs=jobs, figures=False)
    applied = [outcome for outcome in run.outcomes if outcome.verdict != "skipped"]
    false = [
        overall(bent, run.comparisons)[0] for o in applied for bent in slightly_false(o.checks)
    ]
    return {o.claim.name: (o.verdict, o.reason) for o in applied}, Counter(false)


@pytest.mark.parametrize("seed", [1, 2, 6, 9, 17])
def test_a_few(seed):
    theorems, false = verdicts_on(seed)
    assert {verdict for verdict, _ in theorems.values()} == {"holds"}, theorems
    assert false["refuted"] > 0 == false["holds"]


def test_the_problems_are_as_awkward_as_promised():
    problems = [awkward_problem(seed) for seed in range(60)]
    errors = np.array([p.with_effort(FOR_A_WITNESS).bayes.value for p in problems])
    assert errors.min() == 0 < errors[errors > 0].min() < 1e-6
    assert errors.max() > 0.89
    assert {p.dim for p in problems} >= {1, 30}
    assert {p.classes for p in problems} >= {2, 10}
    assert min(p.mixture.priors.min() for p in problems) < 1e-6


@pytest.mark.calibration
def test_two_hundred():
    verdicts, false = Counter(), Counter()
    with ProcessPoolExecutor() as pool:
        for seed, (theorems, bent) in enumerate(pool.map(verdicts_on, range(200), [1] * 200)):
            verdicts.update(verdict for verdict, _ in theorems.values())
            false.update(bent)
            missed = {name: found for name, found in theorems.items() if found[0] != "holds"}
            print(seed, f"{len(theorems) - len(missed)}/{len(theorems)}", missed or "", flush=True)
    print(f"theorems: {dict(verdicts)}; false statements: {dict(false)}")
    assert verdicts["refuted"] == false["holds"] == 0
    assert verdicts["holds"] >= 0.95 * verdicts.total()
