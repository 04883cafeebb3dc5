"""A rule's vote about each query, as the chance of each decision.

Positions, and which points survive, are drawn. Labels are carried as distributions given those
draws, which averages over them exactly. Only the problem's own posterior is ever consulted.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from montecarlo.engines.cell import Cell
from montecarlo.engines.local.effort import SHELLS, on_balls, span_of
from montecarlo.engines.local.outcomes import outcome_of_shells, outcomes
from montecarlo.engines.local.surroundings import Surroundings
from montecarlo.rules.vote import Vote
from theory import Array

STRAGGLERS = 400  # points that are worth one call


def decisions(around: Surroundings, cells: Sequence[Cell]) -> Iterator[Array]:
    """For each cell of a family.

    Neighbours are drawn as for the least k of their span, and then more as they are needed. So no
    cell's draws depend on which others share them.
    """
    vote, everyone = cells[0].vote, np.arange(len(around.x))
    if vote.edits:  # 1-NN on the survivors, each point being judged by fresh samples of its own
        (chances,), found = _survivors(around, everyone, 1, vote.rounds, vote)
        yield np.where(found[:, None], chances, 1 / around.posterior.shape[1])
        return
    seed, most = around.rng.integers(2**63), max(cell.vote.k for cell in cells)
    if on_balls(cells[0]):
        yield outcome_of_shells(
            around.shares([size for _, size in vote.runs(SHELLS)]), vote, around.rng
        )
        return
    chances, distances = _nearest(
        around, everyone, most, span_of(most).start + (most > 1), vote.weights == "distance"
    )
    for (k, _), alike in groupby((cell.vote for cell in cells), lambda vote: (vote.k, vote.width)):
        yield from outcomes(
            chances[:k], list(alike), np.random.default_rng([seed, k]), distances[:k]
        )


def _nearest(
    around: Surroundings, rows: Array, k: int, expected: int, measured: bool = False
) -> tuple[Array, Array]:
    """The chances of each neighbour's label, and if they are `measured` their distances."""
    neighbours, x = around.neighbours(rows, expected), around.x[rows]
    everyone, chances, distances = np.arange(len(rows)), [], []
    for _ in range(k):
        chances.append(around.label_chances(x, offsets := neighbours.take(everyone)).T)
        if measured:
            distances.append(np.linalg.norm(offsets, axis=1))
    return np.array(chances).mT, np.array(distances)


def _survivors(
    around: Surroundings, rows: Array, count: int, rounds: int, vote: Vote
) -> tuple[Array, Array]:
    """The labels of the nearest survivors in a fresh sample about each row; and if enough."""
    if rounds == 0:
        return _nearest(around, rows, count, count)[0], np.ones(len(rows), bool)
    neighbours, waiting = around.neighbours(rows, count), np.arange(len(rows))
    chances = np.zeros((count, len(rows), around.posterior.shape[1]))
    found = np.zeros(len(rows), int)
    taken = 0
    while len(waiting) and taken < around.n:
        # When few are still waiting, judging ahead costs less than another descent would.
        ahead = int(min(max(STRAGGLERS // len(waiting), 1), count + 4, around.n - taken))
        offsets = np.array([neighbours.take(waiting) for _ in range(ahead)])
        points = around.about(np.concatenate(around.x[rows[waiting]] + offsets))
        alive, labels = _judged(points, rounds, vote)
        for step in range(ahead):
            owners = waiting[alive % len(waiting)]
            due = (alive // len(waiting) == step) & (found[owners] < count)
            chances[found[owners[due]], owners[due]] = labels[due]
            found[owners[due]] += 1
        waiting, taken = waiting[found[waiting] < count], taken + ahead
    return chances, found == count


def _judged(points: Surroundings, rounds: int, vote: Vote) -> tuple[Array, Array]:
    """Which points survive, and their labels given that; a label short of 1 is the reject class."""
    alive, labels = np.arange(len(points.x)), points.observed(points.posterior)
    for earlier in range(rounds):
        judges, enough = _survivors(points, alive, vote.k, earlier, vote)
        (verdict,) = outcomes(judges, [vote], points.rng)
        verdict = np.where(enough[:, None], verdict, 1)  # with too few judges, a point stays
        labels = labels * verdict
        survival = labels.sum(axis=1) + np.maximum(1 - verdict.sum(axis=1), 0)
        stays = points.rng.random(len(alive)) < survival
        alive, labels = alive[stays], labels[stays] / survival[stays, None]
        if not len(alive):
            break
    return alive, labels
