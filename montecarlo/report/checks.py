"""The checks' numbers, to the digits that they are known to: a processor's rounding moves none."""

import math
from itertools import groupby
from typing import NamedTuple

from montecarlo.claims import Outcome, Verification
from montecarlo.claims.verdicts import ROUNDING, WORST_FIRST, Check
from montecarlo.language import tr
from montecarlo.sweeps.rows import Row
from montecarlo.typeset import fixed, places_for, rounded

FINEST = 1 / 10  # of a tolerance, whose first two digits are all that an exact value needs


class Line(NamedTuple):
    label: str
    measured: str
    stated: str
    bias: str
    tolerance: str
    verdict: str


def _places(check: Check) -> int:
    noise = check.excess.se if check.excess.se < math.inf else 0
    return places_for(max(noise, FINEST * (check.tolerance or ROUNDING)))


def rows(run: Verification) -> list[Row]:
    found = []
    for outcome in run.outcomes:
        for check in outcome.checks:
            (low, high), stated = check.interval(run.comparisons), check.stated.value
            measured = {"measured": check.reading.estimate.value, "se": check.excess.se}
            measured |= {"low": stated + low, "high": stated + high}
            places = _places(check)
            found.append(
                {"claim": outcome.claim.name, "check": check.reading.label}
                | {name: rounded(value, places) for name, value in measured.items()}
                | {
                    "relation": {"=": "equals", "≤": "at most", "≥": "at least"}[check.relation],
                    "stated": rounded(stated, places),
                    "bias": rounded(check.bias(run.comparisons), places),
                    "tolerance": rounded(check.tolerance, places),
                    "verdict": check.verdict(run.comparisons),
                }
            )
    return found


def table(checks: list[Check], comparisons: int) -> list[Line]:
    """A line for each reading, with all that it is held against."""
    lines = []
    for _, alike in groupby(checks, lambda check: check.reading.label):
        own = [line(check, comparisons) for check in alike]
        worst = min(own, key=lambda each: WORST_FIRST.index(each.verdict))
        lines.append(worst._replace(stated="; ".join(each.stated for each in own)))
    return lines


def line(check: Check, comparisons: int) -> Line:
    (low, high), bias, places = check.interval(comparisons), check.bias(comparisons), _places(check)

    def shown(value: float) -> str:
        is_whole = math.isfinite(value) and rounded(value, places) % 1 == 0
        return fixed(value, 0 if is_whole else places)

    half = shown((high - low) / 2)
    return Line(
        check.reading.label,
        shown(check.reading.estimate.value) + (f" ± {half}" if half != "0" else ""),
        f"{check.relation} {shown(check.stated.value)}"
        + (f" ({check.name})" if check.name else ""),
        tr("unknown") if bias == math.inf else shown(bias),
        f"{check.tolerance:.2g}".replace("-", "−"),
        check.verdict(comparisons),
    )


def result(outcome: Outcome, comparisons: int) -> str:
    """In one sentence: the check that decided, or of those that hold, one that counted errors."""
    if (check := outcome.decider) is None:
        return tr("It made no check.")
    if outcome.verdict == "holds":
        noisy = [each for each in outcome.checks if each.excess.se > FINEST * each.tolerance / 10]
        check = next(iter(noisy), check)
    found = line(check, comparisons)
    values = {"reading": found.label, "measured": found.measured}
    values["stated"] = found.stated.removeprefix("= ")
    if outcome.verdict == "holds":
        return tr(
            "Every check agrees, such as “{reading}”: {measured} measured, where the claim says"
            " {stated}.",
            **values,
        )
    return tr("“{reading}” measured {measured}, where the claim says {stated}.", **values)
