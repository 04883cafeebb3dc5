"""The claims, in the course's order, and the run that judges them."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from montecarlo.claims import editing, k_nearest, linear, myths, nearest, rejecting
from montecarlo.claims.lab import Lab
from montecarlo.claims.statement import Claim, Figure, Note, Skip, claim
from montecarlo.claims.verdicts import Check, Reading, overall
from montecarlo.language import speaking, tr
from montecarlo.limits import whole
from montecarlo.sweeps.rows import Row
from montecarlo.sweeps.workers import workers
from theory import InputError, Problem, load_problem

__all__ = ["CLAIMS", "SECTIONS", "Outcome", "Reading", "Verification", "claim", "verify"]

SECTIONS = {
    section.TITLE: [found for found in vars(section).values() if isinstance(found, Claim)]
    for section in (linear, nearest, k_nearest, editing, rejecting, myths)
}
CLAIMS = {each.name: each for section in SECTIONS.values() for each in section}


@dataclass
class Outcome:
    claim: Claim
    checks: list[Check] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    verdict: str = "skipped"
    reason: str = ""  # why it was skipped, or the check that decided against it
    seconds: float = 0

    @property
    def surprising(self) -> bool:
        """A theorem was refuted, or a myth held."""
        return {self.verdict, self.claim.expected} == {"holds", "refuted"}


@dataclass(frozen=True)
class Verification:
    outcomes: list[Outcome]
    comparisons: int
    problem: Problem | None
    source: str  # the problem as it was named
    seed: int
    language: str

    def rows(self) -> list[Row]:
        return [
            {
                "claim": outcome.claim.name,
                "verdict": outcome.verdict,
                "expected": outcome.claim.expected,
                "checks": len(outcome.checks),
                "reason": outcome.reason or None,
            }
            for outcome in self.outcomes
        ]


def verify(
    claims: Iterable[str | Claim] | str | Claim = (),
    problem: Problem | Path | str | None = None,
    *,
    seed: int = 0,
    jobs: int | None = None,
    language: str = "en",
    progress: Callable[[int, int, str], object] = lambda done, total, name: None,
) -> Verification:
    """Run claims, by default all the built-in ones, on their own examples or on one problem."""
    named = [claims] if isinstance(claims, str | Claim) else claims
    chosen = list(dict.fromkeys(map(find_claim, named))) or list(CLAIMS.values())
    own, outcomes = None if problem is None else load_problem(problem), []
    with speaking(language), workers(jobs) as pool:
        lab = Lab(own, whole("seed", seed), pool)
        for done, each in enumerate(chosen):
            progress(done, len(chosen), each.name)
            outcomes.append(_outcome(each, lab))
    comparisons = sum(check.excess.se > 0 for outcome in outcomes for check in outcome.checks)
    for outcome in outcomes:
        if not outcome.reason:
            verdicts = [check.verdict(comparisons) for check in outcome.checks]
            outcome.verdict = overall(verdicts)
            if verdicts and outcome.verdict != outcome.claim.expected:
                outcome.reason = outcome.checks[verdicts.index(outcome.verdict)].reading.label
    source = problem.name if isinstance(problem, Problem) else str(problem or "")
    return Verification(outcomes, comparisons, own, source, seed, language)


def find_claim(name: str | Claim) -> Claim:
    if isinstance(name, Claim):
        return name
    if name not in CLAIMS:
        close = get_close_matches(name, CLAIMS, n=1)
        hint = f"did you mean {close[0]}?" if close else "`bayesgap list` shows them"
        raise InputError(f"unknown claim {name!r}: {hint}")
    return CLAIMS[name]


def _outcome(each: Claim, lab: Lab) -> Outcome:
    if lab.own and not each.general:
        return Outcome(each, reason=tr("it is tied to its own example"))
    started = time.monotonic()
    try:
        evidence = list(each.experiment(lab))
    except Skip as why:
        return Outcome(each, reason=str(why))
    return Outcome(
        each,
        [item for item in evidence if isinstance(item, Check)],
        [item for item in evidence if isinstance(item, Note)],
        [item for item in evidence if isinstance(item, Figure)],
        seconds=time.monotonic() - started,
    )
