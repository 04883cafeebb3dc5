"""How the direct engine trains and scores each kind of rule on a block of replicates."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from montecarlo.engines.cell import Cell, Scores
from montecarlo.engines.direct import Trial
from montecarlo.neighbours import Index
from montecarlo.neighbours.jit import bare_kernel
from montecarlo.rules import editing, linear
from montecarlo.rules.condensing import condense
from montecarlo.rules.editing import Edited, Round, pick
from montecarlo.rules.fewest_errors import fewest_errors as fit_fewest_errors
from montecarlo.rules.perceptron import perceptron as train_perceptron
from montecarlo.rules.voting import REJECTED, fresh_keys
from theory.basics import Array
from theory.linear import decide, exact_error, has_exact_error


def bayes(trial: Trial, cells: Sequence[Cell]) -> list[Scores]:
    eta = trial.problem.posterior(trial.queries) if trial.counted else trial.asked.posterior
    return [{"error": trial.errors(eta.argmax(axis=1))}]


def votes(trial: Trial, cells: Sequence[Cell]) -> list[Scores]:
    """k-NN or the (k, k′) rule, for every k and quorum from one search."""
    (x, y), rejects = trial.sample, cells[0].rule.rejects
    ks = np.array(sorted({cell.k for cell in cells}))
    # Each k has a bin for each size of the winning vote, if that matters, and otherwise one.
    edges = np.cumsum([1, *(ks * rejects + 1)])
    bins = np.zeros((trial.replicates, edges[-1], 2), np.int64)
    eta, weights = np.ascontiguousarray(trial.asked.posterior.T), trial.asked.weights
    # Rates are summed as whole numbers of a small unit, so the order of the queries cannot matter.
    units = 2.0 ** (56 - trial.each.bit_length())

    counts = np.empty(len(eta), np.int64)

    def visit(rows: Array, neighbours: Array) -> None:
        _tally(
            rows,
            neighbours,
            y,
            eta,
            weights,
            units,
            trial.each,
            ks,
            edges,
            int(rejects),
            counts,
            bins,
        )

    Index(x, trial.replicates).search(trial.queries, int(ks[-1]), visit, ordered=len(ks) > 1)
    running = bins.cumsum(axis=1)
    slots = np.searchsorted(ks, [cell.k for cell in cells])
    quorate = (
        running[:, edges[slots + 1] - 1] - running[:, edges[slots] + [c.quorum - 1 for c in cells]]
    )
    errors, accepted = quorate.T
    rejected = (running[:, edges[1] - 1, 1] - accepted) / units / trial.each
    scores = [{"error": error} for error in errors / units / trial.each]
    if rejects:
        scores = [own | {"reject": reject} for own, reject in zip(scores, rejected, strict=True)]
    return [own | {"collapsed": trial.one_class} for own in scores]


@bare_kernel
def _tally(
    rows: Array,
    neighbours: Array,
    labels: Array,
    eta: Array,
    weights: Array,
    units: float,
    each: int,
    ks: Array,
    edges: Array,
    stride: int,
    counts: Array,
    bins: Array,
) -> None:
    """Add each query's expected error at each k, a tied vote being split evenly."""
    classes = len(eta)
    for i in range(len(rows)):
        row, own, counted = np.uint32(rows[i]), neighbours[i], 0
        replicate, weight = row // np.uint32(each), units * weights[row] if len(weights) else units
        ones = 0
        if classes > 2:
            counts[:] = 0
        for slot, k in enumerate(ks):
            if classes == 2:  # a sum of labels is far cheaper than counts in memory
                for j in range(counted, k):
                    ones += labels[np.uint32(own[np.uint64(j)])]
                top, leaders = max(ones, k - ones), 1 + (2 * ones == k)
                right = (
                    eta[np.uint8(2 * ones > k), row] if leaders == 1 else eta[0, row] + eta[1, row]
                )
            else:
                for j in range(counted, k):
                    counts[np.uint16(labels[np.uint32(own[np.uint64(j)])])] += 1
                top, leaders, right = 0, 0, 0.0
                for label in range(classes):
                    top = max(top, counts[label])
                for label in range(classes):
                    leads = counts[label] == top
                    leaders, right = leaders + leads, right + eta[label, row] * leads
            at, counted = np.uint64(edges[slot] + top * stride), k
            bins[replicate, at, 0] += int((1 - right / leaders) * weight + 0.5)
            bins[replicate, at, 1] += int(weight)


def judged(trial: Trial, cells: Sequence[Cell]) -> list[Scores]:
    """Editing by k judges: a reference set if the cell has a ratio, and otherwise all the rest."""
    return _edited(editing.judges(cells[0].k, cells[0].ratio, cells[0].quorum), trial, cells)


def multiedit(trial: Trial, cells: Sequence[Cell], hart: bool = False) -> list[Scores]:
    return _edited(partial(editing.multiedit, parts=cells[0].parts), trial, cells, hart)


def condensed(trial: Trial, cells: Sequence[Cell]) -> list[Scores]:
    return multiedit(trial, cells, hart=True)


def _edited(judge: Round, trial: Trial, cells: Sequence[Cell], hart: bool = False) -> list[Scores]:
    """1-NN on the survivors, condensed if `hart`, for every m from one run of editing."""
    rng, replicates = trial.stream("editing"), list(trial)
    # All replicates take each round together, so no round's draws depend on how many follow it.
    runs = [editing.rounds(judge, x, y, rng) for x, y, _ in replicates]
    current = [Edited(np.arange(trial.n), y, 0) for _, y, _ in replicates]
    stalled, scores = np.zeros(len(runs), bool), dict.fromkeys(cell.m for cell in cells)
    for m in range(max(scores) + 1):
        for r, run in enumerate(runs if m else []):
            following = next(run, None)
            current[r], stalled[r] = following or current[r], following is None
        if m in scores:
            scores[m] = _classify(trial, current, stalled, hart, cells[0].rule.rejects)
    return [scores[cell.m] for cell in cells]  # type: ignore[misc]


def _classify(
    trial: Trial, samples: list[Edited], stalled: Array, hart: bool, rejects: bool
) -> Scores:
    decided, kept = np.zeros((trial.replicates, trial.each), int), np.zeros(trial.replicates)
    rng = trial.stream("ties")
    for r, ((x, _, queries), (survivors, labels, _)) in enumerate(zip(trial, samples, strict=True)):
        x = pick(x, survivors)
        if hart:
            stored = condense(x, labels)
            x, labels = pick(x, stored), labels[stored]
        if len(labels):
            nearest = Index(x).nearest(queries, 1, keys=fresh_keys(len(queries), rng))
            decided[r], kept[r] = labels[nearest[:, 0]], len(labels) / trial.n
    guessing = 1 - 1 / trial.problem.classes
    scores = {"error": np.where(kept > 0, trial.errors(decided.ravel()), guessing)}
    if rejects:
        scores["reject"] = trial.share(decided.ravel() == REJECTED)
    return scores | {"kept": kept, "collapsed": stalled | (kept == 0) | trial.one_class}


def fisher(trial: Trial, cells: Sequence[Cell]) -> list[Scores]:
    x, y = map(trial.stacked, trial.sample)
    machines = linear.fisher(x, y, trial.problem.classes, **cells[0].rule.keywords)
    return _linear(trial, machines[:, 0] - machines[:, 1] if machines.shape[1] == 2 else machines)


def least_squares(trial: Trial, cells: Sequence[Cell]) -> list[Scores]:
    return _linear(trial, linear.least_squares(*map(trial.stacked, trial.sample)))


def perceptron(trial: Trial, cells: Sequence[Cell]) -> list[Scores]:
    x, y = map(trial.stacked, trial.sample)
    training = train_perceptron(x, y, **cells[0].rule.keywords)
    return _linear(trial, training.weights, updates=training.updates, converged=training.converged)


def fewest_errors(trial: Trial, cells: Sequence[Cell]) -> list[Scores]:
    weights = map(fit_fewest_errors, *map(trial.stacked, trial.sample))
    return _linear(trial, np.array(list(weights)))


def _linear(trial: Trial, weights: Array, **more: Array) -> list[Scores]:
    """Score linear rules by their exact error where that is known, so that no query is drawn."""
    y, one_class = trial.stacked(trial.sample[1]), trial.one_class
    if weights.ndim == 2:
        weights[one_class] = 0
        weights[one_class, 0] = 1 - 2 * y[one_class, 0]
    return [{"error": _linear_errors(trial, weights), "collapsed": one_class} | more]


def fixed(weights: Array, trial: Trial, cells: Sequence[Cell]) -> list[Scores]:
    """A linear rule or machine with these weights, whatever the sample."""
    weights = weights[0] - weights[1] if weights.shape[:-1] == (2,) else weights
    return [{"error": _linear_errors(trial, np.array([weights] * trial.replicates))}]


def _linear_errors(trial: Trial, weights: Array) -> Array:
    if has_exact_error(trial.problem) and not trial.counted:
        return exact_error(trial.problem, weights)
    return trial.errors(np.concatenate(list(map(decide, weights, trial.stacked(trial.queries)))))
