"""All that the engines know of how a rule uses its neighbours."""

import math
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from theory import Array, InputError
from theory.losses import Loss
from theory.weights import Runs, bagged_total, each_weight, samworth_total

NAMED_WEIGHTS = ("uniform", "distance", "samworth", "bagged")
MOST_LISTED = 1000  # weights
BAGGED_REST = 1e-4  # the weight of the ranks that are left out, which would never end


class Vote(NamedTuple):
    k: int = 1  # how many vote
    quorum: int = 0  # 0 is a plain majority
    rounds: int = 0
    edits: bool = False  # then this vote judges the sample in so many rounds, and 1-NN decides
    metric: str = "euclidean"
    all_tied: bool = False  # whether all that are as near as the k-th vote too
    weights: str = "uniform"
    width: int = 1  # the number of equal votes that bagging stands for
    by_risk: bool = False
    dim: int = 1
    loss: Loss | None = None  # by which it decides

    def on(self, dim: int, n: int, loss: Loss | None) -> Vote:
        """As it is held in a sample of n; 0 stands for the limit."""
        return self._replace(
            k=min(self.k, n or self.k), dim=dim, loss=loss if self.by_risk else None
        )

    @property
    def is_plain(self) -> bool:
        """Whether just k equal votes are counted."""
        return self.weights == "uniform" and not self.all_tied

    @property
    def by_rank(self) -> bool:
        return self.weights not in ("uniform", "distance")

    def rank_weights(self) -> Array:
        return each_weight(self.runs(self.k))

    def runs(self, most: int) -> Runs:
        """The weights, or their means over this many runs of ranks if there are more."""
        return _runs(self, most)


@lru_cache(maxsize=256)
def _runs(vote: Vote, most: int) -> Runs:
    if not vote.by_rank:
        return ((1.0, vote.k),)
    if vote.weights not in NAMED_WEIGHTS:
        return tuple((float(weight), 1) for weight in vote.weights.split("/"))
    ends = np.arange(vote.k + 1) if vote.k <= most else np.linspace(0, 1, most + 1) ** 1.5 * vote.k
    ends = np.unique(np.round(ends)).astype(int)  # short runs first, where the weights fall fastest
    if vote.weights == "samworth":
        totals = samworth_total(ends, vote.k, vote.dim)
    else:
        totals = bagged_total(ends, vote.width)
    return tuple(
        zip((np.diff(totals) / np.diff(ends)).tolist(), np.diff(ends).tolist(), strict=True)
    )


def bagged_voters(k: int) -> int:
    return 1 if k == 1 else math.ceil(math.log(BAGGED_REST) / math.log1p(-2 / (k + 1)))


def weights_text(value: Any) -> str:
    """A name, or numbers parted by `/`."""
    if isinstance(value, str) and value in NAMED_WEIGHTS:
        return value
    listed = value.split("/") if isinstance(value, str) else value
    try:
        weights = np.array([listed] if isinstance(listed, Real) else listed, float)
    except TypeError, ValueError:
        weights = np.empty(0)
    if weights.ndim != 1 or not len(weights):
        names = ", ".join(NAMED_WEIGHTS)
        raise InputError(f"unknown weights {str(value)[:60]!r}: use {names}, or numbers as 3/2/1")
    if len(weights) > MOST_LISTED:
        raise InputError(f"at most {MOST_LISTED:,} weights may be listed, not {len(weights):,}")
    if not (((weights >= 0) & (weights < 1e300)).all() and weights.any()):
        raise InputError("weights must be finite and not negative, and not all 0")
    return "/".join(str(weight).removesuffix(".0") for weight in weights.tolist())
