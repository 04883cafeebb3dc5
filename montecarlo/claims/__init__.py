"""The claims, in the course's order, and the run that judges them."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from inspect import isgeneratorfunction
from pathlib import Path

lazy import pandas as pd

from montecarlo import user_code
from montecarlo.claims import (
    editing,
    finite,
    k_nearest,
    linear,
    myths,
    nearest,
    rejecting,
    variations,
)
from montecarlo.claims.bench import Bench
from montecarlo.claims.outcome import Outcome, try_on
from montecarlo.claims.search import search as look_for_counterexample
from montecarlo.claims.statement import Claim, claim
from montecarlo.claims.verdicts import Reading, comparisons_in
from montecarlo.language import speaking
from montecarlo.limits import whole
from montecarlo.sweeps.rows import Row
from montecarlo.sweeps.workers import workers
from theory import InputError, Problem, load_problem
from theory.distributions import Mixture
from theory.integration import Effort

__all__ = [
    "CLAIMS", "SECTIONS", "Interrupted", "Outcome", "Reading", "Verification", "claim", "verify",
]  # fmt: skip

SECTIONS = {
    section.TITLE: [found for found in vars(section).values() if isinstance(found, Claim)]
    for section in (nearest, k_nearest, editing, rejecting, variations, finite, linear, myths)
}
CLAIMS = {each.name: each for section in SECTIONS.values() for each in section}

# The built-in claims carry each integral's error into their intervals, and it cancels where they
# are finest. So an integral need only be an eighth of what a counting witness is allowed.
FOR_A_WITNESS = Effort(accuracy=1, relative=1 / 25 / 8, most_batches=8)
# With only a sampler nothing cancels, and an integral's error must be small beside 1e-3.
FOR_A_SAMPLER = Effort(accuracy=1e-4, most_plain_batches=1024)
HALFWAY = 6  # simulations, after which a claim's progress is shown as half done


@dataclass(frozen=True, repr=False)
class Verification:
    outcomes: list[Outcome]
    comparisons: int
    problem: Problem | None
    source: str  # the problem as a command line would name it, if it can
    seed: int
    language: str
    search: bool = False
    unfinished: tuple[str, ...] = ()  # the claims that an interrupt cut off

    def rows(self) -> list[Row]:
        return [self._row(outcome) for outcome in self.outcomes]

    def __repr__(self) -> str:
        return "\n".join(f"{each.claim.name}: {each.verdict}" for each in self.outcomes)

    def _repr_html_(self) -> str:
        with speaking(self.language):
            table = pd.DataFrame(self.rows()).dropna(axis=1, how="all").fillna("")
            table.insert(len(table) and 1, "title", [each.claim.title for each in self.outcomes])
        return table.to_html(index=False, border=0, justify="left")

    def _row(self, outcome: Outcome) -> Row:
        row = {
            "claim": outcome.claim.name,
            "verdict": outcome.verdict,
            "expected": outcome.claim.expected,
            "checks": len(outcome.checks),
            "problems": "; ".join(outcome.problems) or None,
            "reason": outcome.reason or None,
        }
        found = outcome.counterexample and outcome.counterexample.name
        return row | (
            {"searched": outcome.searched, "counterexample": found} if self.search else {}
        )


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during `verify`; `run` has the claims that had finished."""

    def __init__(self, run: Verification) -> None:
        super().__init__(run)
        self.run = run


def verify(
    claims: Iterable[str | Claim] | str | Claim = (),
    problem: Problem | Path | str | None = None,
    *,
    search: bool = False,
    seed: int = 0,
    jobs: int | None = None,
    language: str = "en",
    figures: bool = True,
    progress: Callable[[float, int, str], object] = lambda done, total, doing: None,
) -> Verification:
    """Run claims, by default all the built-in ones, on their own examples or on one problem.

    With `search`, also look for a counterexample to each.
    """
    named = claims if isinstance(claims, Iterable) and not isinstance(claims, str) else [claims]
    chosen = list(dict.fromkeys(map(find_claim, named))) or list(CLAIMS.values())
    own, outcomes = None if problem is None else load_problem(problem), list[Outcome]()
    source = "" if isinstance(problem, Problem) else str(problem or "")
    doings: dict[str, None] = {}

    def say(each: Claim, doing: str) -> None:
        if each is not chosen[len(outcomes)]:  # it is running ahead
            return
        doings[doing], name = None, chosen[len(outcomes)].name
        share = (len(doings) - 1) / (len(doings) - 1 + HALFWAY)
        progress(len(outcomes) + share, len(chosen), f"{name}: {doing}" if doing else name)

    def judged() -> Verification:
        comparisons = comparisons_in(check for outcome in outcomes for check in outcome.checks)
        for outcome in outcomes:
            outcome.judge(comparisons)
            if outcome.claim not in CLAIMS.values():  # whose published figures are rounded
                with speaking(language):
                    outcome.note_near_miss(comparisons + comparisons_in(outcome.screened))
        left = tuple(each.name for each in chosen[len(outcomes) :])
        return Verification(outcomes, comparisons, own, source, seed, language, search, left)

    def run(each: Claim) -> Outcome:
        own_bench, prepare = bench.saying(partial(say, each)), partial(_prepared, each)
        with user_code.blamed(each.source):
            outcome = try_on(each, own_bench, own and prepare(own), figures)
            if search:
                look_for_counterexample(outcome, own_bench, prepare)
        return outcome

    try:
        with speaking(language), workers(jobs) as pool:
            bench = Bench(whole("seed", seed), pool, lambda _: None)
            ours = all(each in CLAIMS.values() for each in chosen)  # a user's may not share well
            with _in_order(run, chosen, ours and pool.threads > 1 and len(chosen) > 1) as finished:
                for each in chosen:
                    doings.clear()
                    say(each, "")
                    outcomes.append(next(finished))
    except KeyboardInterrupt:
        raise Interrupted(judged()) from None
    return judged()


@contextmanager
def _in_order(
    run: Callable[[Claim], Outcome], chosen: list[Claim], overlapping: bool
) -> Iterator[Iterator[Outcome]]:
    """Two at a time, one claim's simulations use the cores that the other's integrals leave."""
    if not overlapping:
        yield map(run, chosen)
        return
    threads = ThreadPoolExecutor(2)
    try:
        futures = [threads.submit(copy_context().run, run, each) for each in chosen]
        yield (future.result() for future in futures)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def _prepared(each: Claim, problem: Problem) -> Problem:
    if each not in CLAIMS.values():
        return problem
    plain = {key: none for key, none in (("label_noise", 0), ("loss", None)) if key != each.keeps}
    has_densities = isinstance(problem.law, Mixture)  # or no reading is on the local engine
    return problem.but(effort=FOR_A_WITNESS if has_densities else FOR_A_SAMPLER, **plain)


def find_claim(name: str | Claim) -> Claim:
    """A built-in claim, or the user's own: itself, `FILE.py:NAME` or `MODULE:NAME`."""
    if not isinstance(name, str):
        return name if isinstance(name, Claim) else claim(name)
    if name in CLAIMS:
        return CLAIMS[name]
    home, colon, attribute = name.rpartition(":")
    if not colon:
        close = get_close_matches(name, CLAIMS, n=1)
        hint = f"did you mean {close[0]}?" if close else "`bayesgap list` shows them"
        hint = f"name one in that file, as {name}:NAME" if name.endswith(".py") else hint
        raise InputError(f"unknown claim {name!r}: {hint}")
    found = user_code.imported(home, attribute.replace("-", "_"), "claim")
    if not (isinstance(found, Claim) or isgeneratorfunction(found)):
        raise InputError(f"{name} is not a claim: it must be a function that yields checks")
    return replace(find_claim(found), source=name)
