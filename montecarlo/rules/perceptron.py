"""The perceptron, trained on many samples at once: one to each lane of a vector."""

from typing import NamedTuple

import numpy as np

from montecarlo.neighbours.jit import kernel
from montecarlo.neighbours.simd import LANES, fma, leading, load, splat, store, where
from theory.basics import Array, InputError
from theory.linear import signed

MOST_PASSES = 10**9


class Training(NamedTuple):
    weights: Array
    updates: Array
    converged: Array  # no point of the sample is misclassified
    trace: Array  # the first sample's weights after each update, as far as was asked


def perceptron(
    x: Array,
    y: Array,
    passes: int = 1000,
    batch: bool = False,
    step: float = 1.0,
    decay: float = 0.0,
    trace: int = 0,
) -> Training:
    """From a = 0, add each misclassified signed point, or each pass's whole batch of them.

    x is (sample, point, axis). The step in pass t is step / t^decay.
    """
    if not (1 <= passes <= MOST_PASSES and 0 < step < np.inf and 0 <= decay <= 1):
        raise InputError("the perceptron needs 1 to 10^9 passes, a step above 0, a decay of 0 to 1")
    (samples, n, d), path, parts = x.shape, np.empty((trace, x.shape[2] + 1)), []
    for first in range(0, samples, LANES):
        lanes = min(LANES, samples - first)
        # With fewer samples than lanes, the idle lanes read on into the next axis.
        points = np.zeros((n + LANES, d + 1, lanes))
        points[:n] = np.moveaxis(signed(x[first : first + lanes], y[first : first + lanes]), 0, -1)
        schedule = int(passes), float(step), float(decay)
        a, updates, wrong = _train(points, n, bool(batch), *schedule, path[: 0 if first else None])
        parts.append((a.T[:lanes], updates[:lanes], wrong >> np.arange(lanes) & 1 == 0))
    weights, updates, converged = map(np.concatenate, zip(*parts, strict=True))
    return Training(weights, updates.astype(int), converged, path[: int(updates[0])])


@kernel
def _train(
    points: Array, n: int, batch: bool, passes: int, step: float, decay: float, path: Array
) -> tuple[Array, Array, int]:
    axes, lanes = points.shape[1], leading(points.shape[2])
    a, updates, traced = np.zeros((axes, LANES)), splat(0.0), 0
    judging = np.zeros_like(a) if batch else a
    for t in range(1, passes + 2):  # a last pass, with no step, only looks for errors
        rate, erred = step / t**decay if t <= passes else 0.0, 0
        judging[:] = a
        for i in range(n):
            score = splat(0.0)
            for j in range(axes):
                score = fma(load(points, (i, j, 0)), load(judging, (j, 0)), score)
            wrong = (score <= 0) & lanes
            erred |= wrong
            if wrong and rate:
                rates = where(wrong, splat(rate), 0)
                for j in range(axes):
                    store(a, (j, 0), fma(load(points, (i, j, 0)), rates, load(a, (j, 0))))
            moved = (erred if i == n - 1 else 0) if batch else wrong
            if moved and rate:
                updates = where(moved, updates + 1, updates)
                if moved & 1 and traced < len(path):
                    for j in range(axes):
                        path[traced, j] = a[j, 0]
                    traced += 1
        if not erred:
            break
    counts = np.empty(LANES)
    store(counts, 0, updates)
    return a, counts, erred
