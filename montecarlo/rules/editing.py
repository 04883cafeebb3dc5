"""What the editing rules share: rounds of judging, and then 1-NN on the survivors."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from montecarlo import neighbours
from montecarlo.rules.labels import REJECTED
from montecarlo.rules.nearest import Nearest
from montecarlo.rules.rule import Decisions, Samples, marked
from montecarlo.rules.stored import Stored
from montecarlo.rules.vote import Vote
from montecarlo.rules.voting import decide, fresh_keys
from theory import Array, InputError, Problem, edited_posterior

# The rows that a round judged, and its verdict on each; or None, with too few points to judge by.
Verdicts = tuple[Array, Array] | None
DROPPED = REJECTED - 1


class Edited(NamedTuple):
    survivors: Array  # rows of the original sample
    labels: Array  # theirs, or REJECTED for one moved to the reject class
    misjudged: int = 0


class Editing(Nearest):
    """After training, `survivors` has their rows, `counts` the sample's size at the start and after
    each round, and `stopped` the reason that editing ended."""

    measures = ("kept",)
    shared = ("m",)
    quiet_rounds = 1  # that misjudge no point, after which editing with m = None ends

    @property
    def vote(self) -> Vote:
        own = self.parameters
        k, quorum, rounds = own.get("k", 1), own.get("quorum", 0), own.get("m", 1) or 0
        return super().vote._replace(k=k, quorum=quorum, rounds=rounds, edits=True)

    def judge(self, x: Array, y: Array, rng: Generator) -> Verdicts:
        raise NotImplementedError

    def verdicts(self, x: Array, y: Array, judged: Array | None, rng: Generator) -> Array:
        """Of these judges on other points, or with none on each other."""
        keys = fresh_keys(len(x if judged is None else judged), rng)
        return decide(neighbours.Index(x, metric=self.metric), y, judged, self.vote, keys)

    def check_judges(self, n: int) -> None:
        raise NotImplementedError

    def finished(self, x: Array, edited: Edited) -> Edited:
        """A last step, after the rounds."""
        return edited

    def check(self, n: int, classes: int) -> None:
        if n and self.parameters.get("m") != 0:
            if n == 1 and "direct" in self.engines:
                raise InputError(
                    "one sample cannot be edited: N = 1 leaves no point to judge it by"
                )
            self.check_judges(n)

    def rounds(self, x: Array, y: Array, rng: Generator) -> Iterator[Edited]:
        """The survivors of each round in turn, for as long as there are enough to judge by. The
        points must be in random order."""
        survivors = np.arange(len(y))
        while verdicts := self.judge(x, y, rng):
            rows, decided = verdicts
            staying = np.flatnonzero(stays(decided, y[rows]))
            kept = rows[staying]
            survivors, x, y = survivors[kept], pick(x, kept), decided[staying]
            yield Edited(survivors, y, len(rows) - len(kept))

    def train(self, x: Array, y: Array, classes: int, rng: Generator) -> Stored:
        order, m = rng.permutation(len(y)), self.parameters.get("m", 1)  # condensing goes in order
        points, edited = pick(x, order), Edited(np.arange(len(y)), y[order])
        counts, quiet = [len(y)], 0
        for edited in islice(self.rounds(points, y[order], rng), m):
            counts.append(len(edited.survivors))
            quiet = 0 if edited.misjudged else quiet + 1
            if m is None and quiet == self.quiet_rounds:
                stopped = "nothing changes"
                break
        else:
            stopped = "all rounds done" if len(counts) - 1 == m else "too few points to judge by"
        if (last := self.finished(points, edited)) is not edited:
            counts.append(len(last.survivors))
        verdicts = np.full(len(y), DROPPED, y.dtype)
        verdicts[order[last.survivors]] = last.labels
        rows = np.flatnonzero(verdicts != DROPPED)
        model = Stored(survivors=rows, kept=len(rows) / len(y), counts=counts, stopped=stopped)
        if self.rejects:
            model.rejected = np.flatnonzero(verdicts == REJECTED)
        return model.store(pick(x, rows), verdicts[rows], classes, super().vote)

    def decide_all(self, samples: Samples, variants: Sequence[Self]) -> Iterator[Decisions]:
        """One run of editing serves every m. All samples take each round together, so that no
        round's draws depend on how many follow it."""
        rng, wanted, found = samples.stream("editing"), [r.vote.rounds for r in variants], {}
        runs = [self.rounds(x, y, rng) for x, y, _ in samples]
        current = [Edited(np.arange(len(y)), y) for _, y, _ in samples]
        stalled = np.zeros(len(runs), bool)
        for m in range(max(wanted) + 1):
            for i, run in enumerate(runs if m else []):
                following = next(run, None)
                current[i], stalled[i] = following or current[i], following is None
            if m in wanted:
                found[m] = self._decisions(samples, current, stalled)
        return (found[m] for m in wanted)

    def _decisions(self, samples: Samples, edited: list[Edited], stalled: Array) -> Decisions:
        rng, classes, chances, kept = samples.stream("ties"), samples.problem.classes, [], []
        for (x, _, queries), own in zip(samples, edited, strict=True):
            survivors, labels, _ = self.finished(x, own)
            kept.append(len(labels) / len(x))
            if len(labels):
                model = Stored().store(pick(x, survivors), labels, classes, super().vote)
                decided = model.decide(queries, fresh_keys(len(queries), rng))
                chances.append(marked(decided, classes))
            else:
                chances.append(np.ones((classes, len(queries)), bool))
        collapsed = stalled | (np.array(kept) == 0)
        return Decisions(np.hstack(chances), {"kept": np.array(kept), "collapsed": collapsed})

    def limit_applies(self, problem: Problem, n: int) -> bool:
        return "local" in self.engines or self.vote.rounds == 0

    def has_formula(self, problem: Problem) -> bool:
        return super().has_formula(problem) and not (self.ties == "all" and problem.has_atoms)

    def settled(self, eta: Array, problem: Problem) -> Array:
        """With independent judges."""
        return edited_posterior(eta, self.vote.k, self.vote.rounds)


def stays(verdicts: Array, labels: Array) -> Array:
    """A point is dropped only if it is misjudged. It then takes its verdict as its label."""
    return (verdicts == labels) | (verdicts == REJECTED)


def pick(x: Array, rows: Array) -> Array:
    """x[rows], in the layout that x has, which is much the faster."""
    return x.T.take(rows, axis=1).T if x.strides[0] < x.strides[1] else x.take(rows, axis=0)
