"""Close-ups: a problem magnified about a query until its posterior is constant.

That is what a query sees in the limit. Each close-up gets a whole sample with drawn labels, the
real search and vote decide, and errors are counted against drawn labels. No formula is consulted.
"""

import numpy as np
from numpy.random import Generator

from montecarlo import neighbours
from montecarlo.engines.cell import Cell, Scores
from montecarlo.rules import voting
from montecarlo.rules.editing import stays
from montecarlo.rules.labels import REJECTED
from montecarlo.rules.vote import Vote
from theory import Array
from theory.losses import Loss

# Rare labels are drawn with at least this chance, and weighted. Two of five votes are then rare
# once in 20 times, and a score of draws together raise the variance only fivefold.
LEAST_CHANCE = 0.08
TEST_LABELS = 8  # for each query, so that its own label is a small part of the noise
STRAGGLERS = 256  # points that are worth one call


class Labels:
    """Draws labels from each close-up's posterior, with the log weight of each draw."""

    def __init__(self, eta: Array, rng: Generator, least: float = LEAST_CHANCE) -> None:
        leads = np.arange(eta.shape[1]) == eta.argmax(axis=1)[:, None]
        rest = np.sum(eta * ~leads, axis=1, keepdims=True)
        boost = np.maximum(least / np.maximum(rest, 1e-200), 1)
        chances = np.where(leads, 1 - rest * boost, eta * boost)
        self._levels, self._rng = chances.cumsum(axis=1)[:, :-1].T.copy(), rng
        self._log_weights = np.log(np.where(leads, eta / chances.clip(1e-300), 1 / boost))

    def draw(self, rows: Array) -> tuple[Array, Array]:
        u, labels = self._rng.random(len(rows)), np.zeros(len(rows), np.int16)
        for level in self._levels:
            labels += u >= level[rows]
        return labels, self._log_weights[rows, labels]


def count(decided: Array, eta: Array, rng: Generator, loss: Loss | None = None) -> Scores:
    """Each query's errors against labels drawn for it, and whether it was rejected."""
    labels, log_weights = Labels(eta, rng).draw(np.tile(np.arange(len(eta)), TEST_LABELS))
    labels = labels.reshape(TEST_LABELS, -1)
    weights = np.exp(log_weights).reshape(labels.shape) * (decided != REJECTED)
    scores = {
        "error": np.mean(weights * (labels != decided), axis=0),
        "reject": decided == REJECTED,
    }
    if loss:
        scores["risk"] = np.mean(weights * np.array(loss)[labels, decided], axis=0)
    return scores


def simulate(cell: Cell, weights: Array, eta: Array, rng: Generator) -> Scores:
    """A vote, or editing with independent judges, in a close-up about each weighted query."""
    rule = _Rule(cell, Labels(eta, rng, min(LEAST_CHANCE, 1 / cell.vote.k)), rng)
    rows = np.arange(len(eta))
    if cell.vote.edits:
        decided, log_weights = rule.decide(rows, Vote(), cell.vote.rounds)
    else:
        decided, log_weights = rule.decide(rows, cell.vote, 0)
    weights = weights * np.exp(log_weights)
    scores = count(decided, eta, rng, cell.problem.loss)
    return {measure: weights * values for measure, values in scores.items()}


class _Rule:
    def __init__(self, cell: Cell, labels: Labels, rng: Generator) -> None:
        self._judges, self._labels, self._rng = cell.vote, labels, rng
        self._problem = cell.problem

    def decide(self, rows: Array, vote: Vote, rounds: int) -> tuple[Array, Array]:
        """The vote at a query in each of these close-ups, among a fresh sample of survivors."""
        size = vote.k + 1  # so that the search has a point to leave out
        labels, log_weights = self._survivors(rows.repeat(size), rounds)
        points, queries = self._rng.random((len(labels), 1)), self._rng.random((len(rows), 1))
        index, keys = neighbours.Index(points, len(rows)), voting.fresh_keys(len(rows), self._rng)
        decided = voting.decide(index, labels, queries, vote, keys)
        return decided, log_weights.reshape(-1, size).sum(axis=1)

    def _survivors(self, rows: Array, rounds: int) -> tuple[Array, Array]:
        """For each row, the label of the first point to survive its own judges in every round."""
        if rounds == 0:
            labels, log_weights = self._labels.draw(rows)
            return self._problem.mislabel(labels, self._rng), log_weights
        found, log_weights = np.empty(len(rows), np.int16), np.zeros(len(rows))
        waiting = np.arange(len(rows))
        while len(waiting):
            ahead = max(STRAGGLERS // len(waiting), 1)
            tried = rows[waiting].repeat(ahead)
            labels, own = self._survivors(tried, rounds - 1)
            verdicts, judges = self.decide(tried, self._judges, rounds - 1)
            alive = stays(verdicts, labels).reshape(-1, ahead)
            done = alive.any(axis=1)
            last = np.arange(len(waiting)), np.where(done, alive.argmax(axis=1), ahead - 1)
            log_weights[waiting] += (own + judges).reshape(-1, ahead).cumsum(axis=1)[last]
            found[waiting] = verdicts.reshape(-1, ahead)[last]
            waiting = waiting[~done]
        return found, log_weights
