"""Training on two folds and testing on the third: the pilot at three sizes, and a user's rule."""

import warnings
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from montecarlo.brackets import pilot
from montecarlo.brackets.data import FOLDS, Data
from montecarlo.rules.rule import Rule
from montecarlo.sweeps.workers import workers
from montecarlo.user_code import blamed
from theory import Array, InputError

SHARES = (1, 1 / 4, 1 / 16)  # of the training rows, for the learning curve
CURVE_ROWS = 90_000  # on which the smaller pilots are tested
STEPS = len(SHARES) * FOLDS


class Pilot(NamedTuple):
    """Of the first rows of the data, or all; each from the folds that it is not in."""

    trained_on: int
    posterior: Array
    nearest: Array  # the class of the nearest training row
    weights: list[Array]  # of the columns, in each fold


def pilots(
    data: Data, seed: int, jobs: int | None, tell: Callable[[int, str], object]
) -> list[Pilot]:
    """For each of the shares."""
    z, long, classes = data.scaled, data.long_categories(), len(data.classes)

    def fit(share: float, fold: int) -> pilot.Fold:
        train, test = _training(data, share, fold), _tested(data, share) == fold
        train = train[: int(pilot.MOST_BOOSTED * share)]
        with threadpool_limits(1, "openmp"):  # which is each thread's own
            x = pilot.with_long_categories(z, long, data.y, train)
            queries = x[np.flatnonzero(test)]
            return pilot.fitted(x[train], data.y[train], queries, classes, share, seed + fold)

    with workers(jobs, bytes_each=3 * z.nbytes) as pool, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a model that has not converged just gets less weight
        tasks, found = list(product(SHARES, range(FOLDS))), {}
        futures = [pool.executor.submit(fit, *task) for task in tasks]
        for done, (share, fold) in enumerate(tasks):
            tell(done, f"training on {100 * share:g}% of the rows outside fold {fold + 1}")
            found[share, fold] = futures[done].result()
    return [_stacked(data, s, [found[s, fold] for fold in range(FOLDS)]) for s in SHARES]


def _training(data: Data, share: float, fold: int) -> Array:
    """A share is of whole groups, so that the curve is that of more subjects."""
    rows = np.flatnonzero(data.folds != fold)
    rows = rows[np.argsort(data.groups[rows], kind="stable")]
    return np.sort(rows[: max(int(len(rows) * share), 2)])


def _tested(data: Data, share: float) -> Array:
    return data.folds if share == 1 else data.folds[:CURVE_ROWS]


def _stacked(data: Data, share: float, folds: list[pilot.Fold]) -> Pilot:
    back = np.argsort(np.argsort(_tested(data, share), kind="stable"))
    scores = np.concatenate([each.scores for each in folds], axis=1).take(back, axis=1)
    posterior = np.empty(scores.shape[1:], np.float32)
    for fold in range(FOLDS):
        train, test = _training(data, share, fold), _tested(data, share) == fold
        some = train[train < len(back)][: pilot.AMPLE]
        posterior[test] = pilot.pooled(scores[:, some], data.y[some], scores[:, test])
    nearest = np.concatenate([each.nearest for each in folds])[back]
    return Pilot(len(train), posterior, nearest, [each.weights for each in folds])


def decisions(rule: Rule, data: Data, seed: int) -> Array:
    """A pipeline that picks its own columns gets the table as it was given."""
    if not rule.trains or "direct" not in rule.engines:
        raise InputError(f"{rule} needs the problem's distribution, which a table does not give")
    steps = getattr(getattr(rule, "target", None), "named_steps", {}).values()
    picks = any(hasattr(step, "transformers") for step in steps)
    x = data.table.iloc[data.kept[data.rows]] if picks else data.matrix(scaled=False)
    decided, classes = np.empty(len(x), int), len(data.classes)
    for fold in range(FOLDS):
        train, test = _training(data, 1, fold), np.flatnonzero(data.folds == fold)
        rule.check(len(train), classes)
        sample = x.take(train, axis=0), data.y[train].astype(np.int16)
        with blamed(str(rule) if rule.is_users else "", but=()):
            rng = np.random.default_rng([seed, fold])
            decided[test] = rule.apply(*sample, classes, x.take(test, axis=0), rng)[0]
    return decided
