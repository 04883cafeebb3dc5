"""The perceptron, trained on many samples at once: one to each lane of a vector."""

from typing import Annotated, Any

import numpy as np

from montecarlo import neighbours
from montecarlo.neighbours.jit import kernel
from montecarlo.rules.linear import Linear
from montecarlo.rules.parameters import Parameter, Passes
from theory import Array
from theory.linear import signed


class Perceptron(Linear):
    """From a = 0, add each misclassified signed point, or each pass's whole batch of them.

    `converged` means that no point is misclassified, and `trace` has the first updates' weights.
    """

    name = "perceptron"
    measures = ("updates", "converged")

    passes: Passes = 1000
    batch: Annotated[bool, Parameter("Whether the perceptron updates once in a pass.")] = False
    step: Annotated[float, Parameter("The perceptron's first step.", 0, open=True)] = 1.0
    decay: Annotated[float, Parameter("Pass t steps by step / t^decay.", 0, 1)] = 0.0
    trace: Annotated[int, Parameter("Updates to record.", 0, 10**9, swept=False)] = 10_000

    def train_all(self, x: Array, y: Array, classes: int) -> dict[str, Any]:
        (samples, n, d), width, parts = x.shape, neighbours.simd.LANES, []
        path = np.empty((self.trace if samples == 1 else 0, d + 1))
        schedule = self.batch, self.passes, self.step, self.decay
        for first in range(0, samples, width):
            some, lanes = slice(first, first + width), min(width, samples - first)
            # With fewer samples than lanes, the idle lanes read on into the next axis.
            points = np.zeros((n + width, d + 1, lanes))
            points[:n] = np.moveaxis(signed(x[some], y[some]), 0, -1)
            a, steps, wrong = _train(points, n, *schedule, path)
            converged = wrong >> np.arange(lanes) & 1 == 0
            parts.append((a.T[:lanes], steps[:lanes].astype(int), converged))
        weights, updates, converged = map(np.concatenate, zip(*parts, strict=True))
        trace = [path[: updates[0]]]
        return {"weights": weights, "updates": updates, "converged": converged, "trace": trace}


@kernel
def _train(
    points: Array, n: int, batch: bool, passes: int, step: float, decay: float, path: Array
) -> tuple[Array, Array, int]:
    simd = neighbours.simd
    axes, lanes = points.shape[1], simd.leading(points.shape[2])
    a, updates, traced = np.zeros((axes, simd.LANES)), simd.splat(0.0), 0
    judging = np.zeros_like(a) if batch else a
    for t in range(1, passes + 2):  # a last pass, with no step, only looks for errors
        rate, erred = step / t**decay if t <= passes else 0.0, 0
        judging[:] = a
        for i in range(n):
            score = simd.splat(0.0)
            for j in range(axes):
                score = simd.fma(simd.load(points, (i, j, 0)), simd.load(judging, (j, 0)), score)
            wrong = (score <= 0) & lanes
            erred |= wrong
            if wrong and rate:
                rates = simd.where(wrong, simd.splat(rate), 0)
                for j in range(axes):
                    stepped = simd.fma(simd.load(points, (i, j, 0)), rates, simd.load(a, (j, 0)))
                    simd.store(a, (j, 0), stepped)
            moved = (erred if i == n - 1 else 0) if batch else wrong
            if moved and rate:
                updates = simd.where(moved, updates + 1, updates)
                if moved & 1 and traced < len(path):
                    for j in range(axes):
                        path[traced, j] = a[j, 0]
                    traced += 1
        if not erred:
            break
    counts = np.empty(simd.LANES)
    simd.store(counts, 0, updates)
    return a, counts, erred
