"""Editing: judge training points by their neighbours, and drop those that are misjudged.

A round takes a sample, and gives the rows that it judged with its verdict on each, or None if
there are too few points to judge by.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from montecarlo.neighbours import Index
from montecarlo.rules.voting import REJECTED, fresh_keys, vote
from theory.basics import Array, InputError

Verdicts = tuple[Array, Array] | None
Round = Callable[[Array, Array, Generator], Verdicts]


class Edited(NamedTuple):
    survivors: Array  # rows of the original sample
    labels: Array  # theirs, or REJECTED for one moved to the reject class
    misjudged: int


def rounds(judge: Round, x: Array, y: Array, rng: Generator) -> Iterator[Edited]:
    """The survivors of each round in turn, for as long as there are enough to judge by."""
    survivors = np.arange(len(y))
    while verdicts := judge(x, y, rng):
        rows, decided = verdicts
        staying = np.flatnonzero(stays(decided, y[rows]))
        kept = rows[staying]
        survivors, x, y = survivors[kept], pick(x, kept), decided[staying]
        yield Edited(survivors, y, len(rows) - len(kept))


def stays(verdicts: Array, labels: Array) -> Array:
    """A point is dropped only if it is misjudged. It then takes its verdict as its label."""
    return (verdicts == labels) | (verdicts == REJECTED)


def wilson(x: Array, y: Array, rng: Generator, k: int, quorum: int = 0, jobs: int = 1) -> Verdicts:
    """Judge every point by all the others."""
    if len(y) <= k:
        return None
    return np.arange(len(y)), vote(Index(x), y, None, k, fresh_keys(len(y), rng), quorum, jobs)


def holdout(
    x: Array, y: Array, rng: Generator, k: int, ratio: float, quorum: int = 0, jobs: int = 1
) -> Verdicts:
    """Split the sample at random, and judge one part by the other, which is `ratio` times it."""
    if not can_split(len(y), k, ratio):
        return None
    edited, reference = np.split(rng.permutation(len(y)), [edited_size(len(y), ratio)])
    judges, keys = Index(pick(x, reference)), fresh_keys(len(edited), rng)
    return edited, vote(judges, y[reference], pick(x, edited), k, keys, quorum, jobs)


def multiedit(x: Array, y: Array, rng: Generator, parts: int, jobs: int = 1) -> Verdicts:
    """Deal the sample into parts, and judge each by 1-NN on the next."""
    if len(y) < parts:
        return None
    order = rng.permutation(len(y))
    dealt = [order[part::parts] for part in range(parts)]
    points, decided = [pick(x, rows) for rows in dealt], np.empty_like(y)
    for part in range(parts):
        after = (part + 1) % parts
        judges, keys = Index(points[after]), fresh_keys(len(points[part]), rng)
        decided[part::parts] = vote(judges, y[dealt[after]], points[part], 1, keys, jobs=jobs)
    return order, decided


def judges(k: int, ratio: float | None, quorum: int = 0, jobs: int = 1) -> Round:
    """A round that judges by a reference set of this ratio, or with none by leaving one out."""
    if ratio is None:
        return partial(wilson, k=k, quorum=quorum, jobs=jobs)
    return partial(holdout, k=k, ratio=ratio, quorum=quorum, jobs=jobs)


def check_judges(n: int, k: int, ratio: float | None) -> None:
    if ratio is None and k >= n:
        raise InputError(f"leaving one out needs k < N, but k = {k} and N = {n}")
    if ratio is not None and not (ratio > 0 and can_split(n, k, ratio)):
        raise InputError(f"N = {n} cannot be split at ratio {ratio:g} with k = {k} to judge by")


def check_parts(n: int, parts: int) -> None:
    if n < parts:
        raise InputError(f"N = {n} cannot be dealt into {parts} parts")


def edited_size(n: int, ratio: float) -> int:
    return round(n / (1 + ratio))


def can_split(n: int, k: int, ratio: float) -> bool:
    return 1 <= edited_size(n, ratio) <= n - k


def pick(x: Array, rows: Array) -> Array:
    """x[rows], in the layout that x has, which is much the faster."""
    return x.T.take(rows, axis=1).T if x.strides[0] < x.strides[1] else x.take(rows, axis=0)
