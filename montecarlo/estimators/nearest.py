"""The neighbour rules, as estimators with `fit` and `predict`. The seed breaks every tie."""

import zlib
from dataclasses import KW_ONLY, dataclass
from functools import partial

import numpy as np

from montecarlo.limits import check_k, cores, whole
from montecarlo.neighbours import Index
from montecarlo.rules import editing
from montecarlo.rules.classifier import Classifier
from montecarlo.rules.condensing import condense
from montecarlo.rules.editing import Round, pick
from montecarlo.rules.voting import REJECTED, vote
from theory.basics import Array
from theory.rejecting import check_quorum


@dataclass(eq=False)
class _Nearest(Classifier):
    _: KW_ONLY
    seed: int = 0
    jobs: int | None = None

    def _fit(self, x: Array, y: Array) -> None:
        rng = np.random.default_rng(whole("seed", self.seed))
        order = rng.permutation(len(y))
        x, self._labels = self._keep(pick(x, order), y[order], order, rng)
        self._index = Index(x) if len(x) else None

    def _keep(
        self, x: Array, y: Array, rows: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """The points and labels to classify by, out of the shuffled sample."""
        return x, y

    def _vote(self, x: Array, k: int = 1, quorum: int = 0) -> Array:
        # Keyed by the queries too, or asking one at a time would break every tie the same way.
        rng = np.random.default_rng([int(self.seed), zlib.crc32(x[:16].tobytes())])
        if self._index is None:
            return rng.integers(len(self.classes_), size=len(x))
        return vote(self._index, self._labels, x, k, rng, quorum, cores(self.jobs))

    def _decide(self, x: Array) -> Array:
        return self._vote(x)


@dataclass(eq=False)
class KNN(_Nearest):
    """The majority of the k nearest points."""

    k: int = 1

    def _fit(self, x: Array, y: Array) -> None:
        check_k(whole("k", self.k), len(y))
        super()._fit(x, y)

    def _decide(self, x: Array) -> Array:
        return self._vote(x, int(self.k))


@dataclass(eq=False)
class Reject(KNN):
    """The (k, k′) rule: the class with at least `quorum` (by default all) of k votes, or REJECT."""

    quorum: int | None = None
    rejects = True

    def _fit(self, x: Array, y: Array) -> None:
        super()._fit(x, y)
        self._quorum = _quorum(self.k, self.quorum)

    def _decide(self, x: Array) -> Array:
        return self._vote(x, int(self.k), self._quorum)


class _Editor(_Nearest):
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
        if not len(kept):
            self.stopped_ = "no survivors"
        return kept, labels

    def _keep(
        self, x: Array, y: Array, rows: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        kept, labels = self._edit(x, y, rng)
        self.survivors_ = np.sort(rows[kept])
        if self.rejects:
            self.rejected_ = np.sort(rows[kept[labels == REJECTED]])
        return pick(x, kept), labels

    def _judges(self, n: int, k: int, ratio: float | None, quorum: int = 0) -> Round:
        editing.check_judges(n, k := whole("k", k), ratio)
        return editing.judges(k, ratio, quorum, cores(self.jobs))


@dataclass(eq=False)
class Wilson(_Editor):
    """Each round judges every point by the k nearest others, and drops all losers at once."""

    k: int = 1
    m: int | None = 1

    def _round(self, n: int) -> Round:
        return self._judges(n, self.k, None)


@dataclass(eq=False)
class Holdout(_Editor):
    """Each round splits the sample, reference ÷ edited = ratio, and keeps the edited survivors."""

    k: int = 1
    m: int | None = 1
    ratio: float = 1.0

    def _round(self, n: int) -> Round:
        return self._judges(n, self.k, self.ratio)


@dataclass(eq=False)
class Multiedit(_Editor):
    """Each round deals the sample into parts, and judges each by 1-NN on the next."""

    m: int | None = 1
    parts: int = 3
    quiet_rounds = 5

    def _round(self, n: int) -> Round:
        editing.check_parts(n, parts := whole("parts", self.parts))
        return partial(editing.multiedit, parts=parts, jobs=cores(self.jobs))


@dataclass(eq=False)
class Condense(Multiedit):
    """Hart's condensing, after m rounds of multiedit; its result is the last of `counts_`."""

    def _edit(self, x: Array, y: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        edited, labels = super()._edit(x, y, rng)
        kept = condense(pick(x, edited), labels)
        self.counts_.append(len(kept))
        return edited[kept], labels[kept]


@dataclass(eq=False)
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
        return self._judges(n, self.k, self.ratio, _quorum(self.k, self.quorum))


def _quorum(k: int, quorum: int | None) -> int:
    check_quorum(k, quorum := k if quorum is None else whole("quorum", quorum))
    return int(quorum)
