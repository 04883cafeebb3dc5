"""Devijver and Kittler's multiedit."""

from typing import Annotated

import numpy as np
from numpy.random import Generator

from montecarlo.rules.editing import Editing, Verdicts, pick
from montecarlo.rules.parameters import Parameter, Rounds
from theory import Array, InputError


class Multiedit(Editing):
    """Each round deals the sample into parts, and judges each by 1-NN on the next."""

    name = "multiedit"
    quiet_rounds = 5

    m: Rounds = 1
    parts: Annotated[int, Parameter("Parts for multiedit.", 2, 1000)] = 3

    def judge(self, x: Array, y: Array, rng: Generator) -> Verdicts:
        if len(y) < (parts := self.parts):
            return None
        order = rng.permutation(len(y))
        dealt = [order[part::parts] for part in range(parts)]
        points, decided = [pick(x, rows) for rows in dealt], np.empty_like(y)
        for part, own in enumerate(points):
            after = (part + 1) % parts
            decided[part::parts] = self.verdicts(points[after], y[dealt[after]], own, rng)
        return order, decided

    def check_judges(self, n: int) -> None:
        if n < self.parts:
            raise InputError(f"N = {n} cannot be dealt into {self.parts} parts")

    def fewest_judges(self, n: int) -> float:
        return n / self.parts if self.m else n
