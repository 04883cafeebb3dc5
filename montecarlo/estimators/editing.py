"""The editing rules, which are also samplers for imbalanced-learn's pipelines."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import _safe_indexing

from montecarlo.estimators.nearest import Nearest, checked_quorum
from montecarlo.limits import cores, whole
from montecarlo.rules import editing
from montecarlo.rules.condensing import condense
from montecarlo.rules.editing import Round, pick
from montecarlo.rules.voting import REJECTED
from theory.basics import Array, InputError

DROPPED = REJECTED - 1


class _Editor(Nearest):
    """1-NN on the survivors of m rounds, or with m=None of as many as change anything.

    After `fit`, `survivors_` has their rows, `counts_` the sample's size at the start and after
    each round, and `stopped_` the reason that editing ended.
    """

    m: int | None
    quiet_rounds = 1

    def _round(self, n: int) -> Round:
        raise NotImplementedError

    def _edit(self, x: Array, y: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        m = None if self.m is None else whole("m", self.m)
        kept, labels, quiet = np.arange(len(y)), y, 0
        self.counts_, self.stopped_ = [len(y)], "all rounds done"
        if m == 0:
            return kept, labels
        if len(y) == 1:
            raise InputError("one sample cannot be edited: N = 1 leaves no point to judge it by")
        for kept, labels, misjudged in editing.rounds(self._round(len(y)), x, y, rng):  # noqa: B007
            self.counts_.append(len(kept))
            quiet = 0 if misjudged else quiet + 1
            if m is None and quiet == self.quiet_rounds:
                self.stopped_ = "nothing changes"
                break
            if len(self.counts_) - 1 == m:
                break
        else:
            self.stopped_ = "too few points to judge by"
        return kept, labels

    def _fit(self, x: Array, y: Array) -> None:
        rng = np.random.default_rng(whole("seed", self.seed))
        shuffled = rng.permutation(len(y))  # condensing takes the points in order
        kept, labels = self._edit(pick(x, shuffled), y[shuffled], rng)
        verdicts = np.full(len(y), DROPPED, y.dtype)
        verdicts[shuffled[kept]] = labels
        self.survivors_ = np.flatnonzero(verdicts != DROPPED)
        self._store(pick(x, self.survivors_), verdicts[self.survivors_])
        if self.rejects:
            self.rejected_ = np.flatnonzero(verdicts == REJECTED)
        lost = np.bincount(labels[labels != REJECTED], minlength=len(self.classes_)) == 0
        if not len(kept):
            self.stopped_ = "no survivors"
        elif lost.any():
            self.stopped_ += (
                f"; removed the whole of class {', '.join(map(str, self.classes_[lost]))}"
            )

    def fit_resample(self, X: ArrayLike, y: ArrayLike) -> tuple[Any, Any]:
        """Fit, and give the survivors and their labels, in the containers that they came in."""
        self.fit(X, y)
        points, labels = (_safe_indexing(given, self.survivors_) for given in (X, y))
        return points, self._names[self._labels] if self.rejects else labels

    def _rows_in_sample(self, stored: Array) -> Array:
        return self.survivors_[stored]

    def _judges(self, n: int, k: int, ratio: float | None, quorum: int = 0) -> Round:
        editing.check_judges(n, k := whole("k", k), ratio)
        return editing.judges(k, ratio, quorum, cores(self.jobs))


@dataclass(eq=False, repr=False)
class Wilson(_Editor):
    """Each round judges every point by the k nearest others, and drops all losers at once."""

    k: int = 1
    m: int | None = 1

    def _round(self, n: int) -> Round:
        return self._judges(n, self.k, None)


@dataclass(eq=False, repr=False)
class Holdout(_Editor):
    """Each round splits the sample, reference ÷ edited = ratio, and keeps the edited survivors."""

    k: int = 1
    m: int | None = 1
    ratio: float = 1.0

    def _round(self, n: int) -> Round:
        return self._judges(n, self.k, self.ratio)


@dataclass(eq=False, repr=False)
class Multiedit(_Editor):
    """Each round deals the sample into parts, and judges each by 1-NN on the next."""

    m: int | None = 1
    parts: int = 3
    quiet_rounds = 5

    def _round(self, n: int) -> Round:
        editing.check_parts(n, parts := whole("parts", self.parts))
        return partial(editing.multiedit, parts=parts, jobs=cores(self.jobs))


@dataclass(eq=False, repr=False)
class Condense(Multiedit):
    """Hart's condensing, after m rounds of multiedit; its result is the last of `counts_`."""

    def _edit(self, x: Array, y: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        edited, labels = super()._edit(x, y, rng)
        kept = condense(pick(x, edited), labels)
        self.counts_.append(len(kept))
        return edited[kept], labels[kept]


@dataclass(eq=False, repr=False)
class EditReject(_Editor):
    """Judge by the (k, k′) rule: drop the misjudged, and put the rejected in a reject class.

    The judges are the rest of the sample, or with a ratio a separate reference set. `rejected_`
    has the rows of the reject class, and a query nearest to one of them is a REJECT.
    """

    k: int = 1
    quorum: int | None = None
    ratio: float | None = None
    m = 1
    rejects = True

    def _round(self, n: int) -> Round:
        return self._judges(n, self.k, self.ratio, checked_quorum(self.k, self.quorum))
