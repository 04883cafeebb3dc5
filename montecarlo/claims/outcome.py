"""Running one claim's experiment, and what comes of it."""

import logging
import time
from dataclasses import dataclass, field

from montecarlo.claims.bench import Bench
from montecarlo.claims.evidence import Figure, Note, Skip
from montecarlo.claims.lab import Lab
from montecarlo.claims.statement import Claim
from montecarlo.claims.verdicts import Check, overall
from montecarlo.language import tr
from theory import InputError, Problem

log = logging.getLogger(__name__)


@dataclass
class Outcome:
    claim: Claim
    checks: list[Check] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # on which it was tried
    verdict: str = "skipped"
    reason: str = ""  # why it was skipped, or the check that decided against it
    decider: Check | None = None  # its worst check, or the first of them
    seconds: float = 0
    searched: int = 0  # problems, by a search for a counterexample
    screened: list[Check] = field(default_factory=list)  # that search's checks
    counterexample: Problem | None = None

    @property
    def surprising(self) -> bool:
        """A theorem was refuted, or a myth held."""
        return {self.verdict, self.claim.expected} == {"holds", "refuted"}

    def judge(self, comparisons: int) -> None:
        if self.checks or not self.reason:
            self.verdict, decider = overall(self.checks, comparisons)
            self.decider, unexpected = decider, decider and self.verdict != self.claim.expected
            self.reason = decider.reading.label if decider and unexpected else ""

    def note_near_miss(self, comparisons: int) -> None:
        """Say so if a statement is false, though by less than its tolerance."""
        checks = [check for check in self.checks + self.screened if check.verdict(1) == "holds"]
        missed = [c for c in checks if c.beyond(comparisons) > 1e-9 * abs(c.stated.value)]
        if self.verdict == "holds" and missed:
            worst = max(missed, key=lambda check: abs(check.excess.value) / check.tolerance)
            text = tr(
                "{claim} holds only within its tolerance of {tolerance:.2g}: it is off by"
                " {excess:.2g} at {reading}. A smaller effect would resolve that.",
                claim=self.claim.name,
                tolerance=worst.tolerance,
                excess=abs(worst.excess.value),
                reading=worst.reading.label,
            )
            self.notes.append(Note(text, headline=True))
            log.warning("%s", text)


def try_on(each: Claim, bench: Bench, own: Problem | None, illustrated: bool) -> Outcome:
    """A claim's evidence, on the user's problem or else on its own examples; not yet judged."""
    if own and not each.general:
        return Outcome(each, reason=tr("it is tied to its own example"))
    started, lab, outcome = time.monotonic(), Lab(bench, own), Outcome(each)
    try:
        evidence = list(each.experiment(lab) or ())
    except Skip as why:
        return Outcome(each, reason=str(why))
    outcome.problems = list(lab.tried)  # before any figure's own simulations
    for item in evidence:
        if isinstance(item, Check):
            outcome.checks.append(item)
        elif isinstance(item, Note):
            outcome.notes.append(item)
        elif not (isinstance(item, Figure) or callable(item)):
            raise InputError(
                f"{each.name} must yield checks, such as reading.at_most(bound), not"
                f" {type(item).__name__}"
            )
        elif illustrated:
            outcome.figures.append(item if isinstance(item, Figure) else item())
    outcome.seconds = time.monotonic() - started
    return outcome
