"""Beside a pole, floats are too sparse for nodes: half of a class may round to the pole itself.

There every component's mass within a distance t follows a power law, m(t) = m(reach)·(t/reach)ᵃ.
So in the depth s = log(reach/t) its density is m·a·e^(−as), and s goes as deep as is needed.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from theory.basics import Array
from theory.distributions import Axis

STRIDE = 16  # between the two distances that give an exponent
DEEPEST = 40  # mean lives, beyond which e^(−40) of the mass is left


class Sliver(NamedTuple):
    """From a pole to pole + reach, which may be on either side."""

    pole: float
    reach: float

    def holds(self, x: Array) -> Array:
        return (min(self.ends) <= x) & (x <= max(self.ends))

    @property
    def ends(self) -> tuple[float, float]:
        return self.pole, self.pole + self.reach

    def power_laws(self, axes: Iterable[Axis], nearer: int = 0) -> tuple[Array, Array]:
        """Each axis's mass in the sliver, and its exponent, measured this many strides in."""
        x = self.pole + self.reach / float(STRIDE) ** np.array([0, nearer, nearer + 1])
        ends = np.minimum(x, self.pole), np.maximum(x, self.pole)
        whole, outer, inner = np.array([axis.mass(*ends) for axis in axes]).T
        known = (outer > inner) & (inner > 0)
        ratios = np.divide(outer, inner, out=np.full(len(whole), float(STRIDE)), where=known)
        return whole.clip(0), np.log(ratios) / np.log((x[1] - self.pole) / (x[2] - self.pole))


def slivers(axes: Iterable[Axis]) -> list[Sliver]:
    reaches: dict[float, float] = {}
    for axis in axes:
        for pole in axis.poles:
            reaches[pole] = max(reaches.get(pole, 0), axis.resolved_from(pole))
    return [Sliver(pole, side * reach) for pole, reach in reaches.items() for side in (-1, 1)]


def depths(exponents: Array) -> Array:
    """Depths that follow the decay of each power law."""
    return np.unique(np.r_[0, np.outer(1 / exponents, [1, 4, 12, DEEPEST]).ravel()])
