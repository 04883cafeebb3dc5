"""The 1-NN boundary in the plane, which is made of pieces of perpendicular bisectors."""

from itertools import product

import numpy as np

from theory.basics import Array


def bisector_pieces(x: Array, y: Array, reach: float = 1e6) -> dict[tuple[int, int], Array]:
    """For each pair of rows (class 0, class 1) whose bisector is used, the ends of its piece.

    That is where no third point is nearer. A piece with no end is cut off at `reach`.
    """
    pieces = {}
    for i, j in product(np.flatnonzero(y == 0).tolist(), np.flatnonzero(y == 1).tolist()):
        middle, (dx, dy) = (x[i] + x[j]) / 2, x[j] - x[i]
        along, others = np.array([-dy, dx]) / np.hypot(dx, dy), np.delete(x, [i, j], axis=0)
        # middle + t·along is no nearer to another point than to x[i] while rate·t ≤ room.
        rate = 2 * (others - x[i]) @ along
        room = np.sum((others - middle) ** 2, axis=1) - np.sum((x[i] - middle) ** 2)
        start = np.max(room[rate < 0] / rate[rate < 0], initial=-reach)
        stop = np.min(room[rate > 0] / rate[rate > 0], initial=reach)
        if start < stop - 1e-12 and (room[rate == 0] > 0).all():
            pieces[i, j] = middle + np.outer([start, stop], along)
    return pieces
