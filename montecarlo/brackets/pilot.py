"""The pilot: a posterior for each row, from models of several kinds that never saw its fold."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline

from montecarlo import neighbours
from montecarlo.rules import voting
from theory import Array

AMPLE, MOST_BOOSTED = 30_000, 300_000  # rows for the dearer models, and for boosting
CHUNK = 20_000  # rows that are predicted at once
LEAST_CHANCE = 1e-4  # so that no model has a veto
PARTS = 5  # of the training rows, for encoding a long category
DECOYS = 3  # shuffled columns, whose importance is that of no column at all


class Fold(NamedTuple):
    """Of the held-out rows."""

    scores: Array  # log chances, by model, row and class
    nearest: Array  # the class of each one's nearest training row
    weights: Array  # of the columns; 0 for an idle one


def with_long_categories(x: Array, codes: Array, y: Array, train: Array) -> Array:
    """Each as the shares of the classes among the training rows that have its value.

    A training row is given those of the other parts, or it would give its own label away.
    """
    classes, parts, columns = y.max() + 1, np.arange(len(train)) % PARTS, [x]
    prior = (np.bincount(y[train], minlength=classes) + 1) / (len(train) + classes)
    for values in codes.T:
        counts = np.zeros((PARTS, values.max() + 1, classes), np.float32)
        np.add.at(counts, (parts, values[train], y[train]), 1)
        seen = counts.sum(axis=0)[values]
        seen[train] -= counts[parts, values[train]]
        shares = (seen + 2 * prior) / (seen.sum(axis=1, keepdims=True) + 2)
        columns.append(((shares - prior) / (shares[train].std(axis=0) + 0.02))[:, 1:])
    return np.hstack(columns, dtype=np.float32) if len(columns) > 1 else x


def fitted(x: Array, y: Array, queries: Array, classes: int, share: float, seed: int) -> Fold:
    """`share` is of the full training set. The models' limits shrink by it, so that the learning
    curve is that of the models as they are used."""
    most, rng = int(AMPLE * share), np.random.default_rng(seed)
    if len(np.unique(y[:most])) < 2:
        x, y = np.r_[x[:1], x], np.r_[(y[0] + 1) % classes, y]  # scikit-learn needs two classes
    weights = _weights(x[:most], y[:most], rng)
    models = list(_models(x, y, classes, weights, most, seed))
    plain, keen = (neighbours.Index(each.astype(float)) for each in _views(x[:most], weights))
    few, many, scores, nearest = min(7, plain.size), int(np.sqrt(plain.size)), [], []
    for some in np.split(queries, range(CHUNK, len(queries), CHUNK)):
        keys, (alike, by_weight) = voting.fresh_keys(len(some), rng), _views(some, weights)
        close = y[plain.nearest(alike.astype(float), few, keys)]
        wide = y[keen.nearest(by_weight.astype(float), many, keys)]
        chances = [model(some) for model in models] + [_votes(v, classes) for v in (close, wide)]
        scores.append(np.log(np.array(chances, np.float32) + LEAST_CHANCE))
        nearest.append(close[:, 0])
    return Fold(np.concatenate(scores, axis=1), np.concatenate(nearest), weights)


def _weights(x: Array, y: Array, rng: np.random.Generator) -> Array:
    """By how much more than a decoy each column matters to a forest."""
    decoys = rng.permuted(x[:, rng.integers(x.shape[1], size=DECOYS)], axis=0)
    forest = _forest(24, len(y), int(rng.integers(2**31))).fit(np.c_[x, decoys], y)
    own, idle = np.split(forest.feature_importances_, [-DECOYS])
    weights = np.sqrt(np.maximum(own - 1.2 * idle.mean(), 0))
    return (weights / weights.max() if weights.any() else np.ones(len(own))).astype(np.float32)


def weighted(x: Array, weights: Array) -> Array:
    return x[:, weights > 0] * weights[weights > 0] if weights.any() else x


def _views(x: Array, weights: Array) -> tuple[Array, Array]:
    return x, weighted(x, weights)


def _forest(trees: int, rows: int, seed: int) -> ExtraTreesClassifier:
    leaf = 1 + int(rows**0.5 / 12)
    return ExtraTreesClassifier(trees, min_samples_leaf=leaf, max_features=0.4, random_state=seed)


def _models(
    x: Array, y: Array, classes: int, weights: Array, most: int, seed: int
) -> Iterator[Any]:
    """Each gives the chances of the classes at some rows."""

    def trained(model: Any, view: Any, rows: int = most) -> Any:
        model.fit(view(x[:rows]), y[:rows])

        def chances(queries: Array) -> Array:
            found = np.zeros((len(queries), classes))
            found[:, model.classes_] = model.predict_proba(view(queries))
            return found

        return chances

    def whole(x: Array) -> Array:
        return x

    def keen(x: Array) -> Array:
        return weighted(x, weights)

    def strongest(x: Array) -> Array:
        return x[:, np.argsort(-weights)[: min(np.sum(weights > 0.2), 12)]]

    n, spread = len(y), keen(x[:most]).var(axis=0).sum() + 1e-9
    rounds = int(np.clip(np.sqrt(n / (1 if classes == 2 else classes)) / 2, 3, 200))
    boosting = {"max_iter": rounds, "max_leaf_nodes": int(n**0.3) + 2, "early_stopping": False}
    landmarks = min(int(2 * n**0.5), 300, len(y[:most]))
    radial = Nystroem(gamma=1.5 / spread, n_components=landmarks, random_state=seed)
    yield trained(LogisticRegression(), whole, n)
    yield trained(LogisticRegression(), keen)
    yield trained(make_pipeline(radial, LogisticRegression(C=10, max_iter=50)), keen)
    yield trained(Gaussians("diag", 1, seed), whole)
    yield trained(Gaussians("full", 1, seed), lambda x: x[:, np.argsort(-weights)[:64]])
    yield trained(Gaussians("full", 10, seed), strongest)
    yield trained(_forest(32, len(y[:most]), seed), keen)
    boosted = HistGradientBoostingClassifier(
        learning_rate=0.2, l2_regularization=1, max_bins=63, random_state=seed, **boosting
    )
    yield trained(boosted, whole, n)


class Gaussians:
    """A mixture for each class, with fewer parts where it has few rows."""

    def __init__(self, covariance: str, parts: int, seed: int) -> None:
        self.covariance, self.parts, self.seed = covariance, parts, seed

    def fit(self, x: Array, y: Array) -> None:
        self.classes_, self._counts = np.unique(y, return_counts=True)
        self._mixtures = []
        for label, count in zip(self.classes_, self._counts, strict=True):
            parts = int(np.clip(np.sqrt(count) / (x.shape[1] + 3), 1, self.parts))
            mixture = GaussianMixture(
                parts,
                covariance_type=self.covariance,
                reg_covar=0.002 + x.shape[1] / count / 2,
                max_iter=20 if parts > 1 else 1,
                init_params="k-means++" if parts > 1 else "random",
                random_state=self.seed,
            )
            own = x[y == label].astype(float)
            self._mixtures.append(mixture.fit(own.repeat(1 + (count == 1), axis=0)))

    def predict_proba(self, x: Array) -> Array:
        densities = np.array([each.score_samples(x.astype(float)) for each in self._mixtures])
        return special.softmax(densities.T + np.log(self._counts), axis=1)


def _votes(labels: Array, classes: int) -> Array:
    slots = labels + classes * np.arange(len(labels))[:, None]
    counts = np.bincount(slots.ravel(), minlength=classes * len(labels)).reshape(-1, classes)
    return (counts + 1 / classes) / (labels.shape[1] + 1)


def pooled(scores: Array, y: Array, queries: Array) -> Array:
    """A product of powers of the models' chances, and of the classes' shares, at the queries.

    The powers are those that do best on these other held-out rows.
    """
    classes = scores.shape[2]
    prior = np.log((np.bincount(y, minlength=classes) + 1) / (len(y) + classes))
    powers = _powers(scores - prior, prior, y)
    logits = np.tensordot(powers.astype(np.float32), queries, 1) + (1 - powers.sum()) * prior
    return special.softmax(logits, axis=1)


def _powers(evidence: Array, prior: Array, y: Array) -> Array:
    observed = evidence[:, np.arange(len(y)), y].sum(axis=1)

    def loss(powers: Array) -> tuple[float, Array]:
        logits = np.tensordot(powers, evidence, 1) + prior
        totals = special.logsumexp(logits, axis=1, keepdims=True)
        expected = np.tensordot(evidence, np.exp(logits - totals), 2)
        # A ridge worth a few rows keeps the powers finite where the classes are separable.
        value = totals.sum() - powers @ observed + 2 * powers @ powers
        return value / len(y), (expected - observed + 4 * powers) / len(y)

    start = np.full(len(evidence), 1 / len(evidence))
    return optimize.minimize(
        loss, start, jac=True, bounds=[(0, None)] * len(start), options={"maxiter": 40}
    ).x
