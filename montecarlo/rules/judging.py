"""Editing by k judges: all the other points, or with a ratio a separate reference set."""

import numpy as np
from numpy.random import Generator

from montecarlo.limits import check_k
from montecarlo.rules.editing import Editing, Verdicts
from theory import Array, InputError


class Judged(Editing):
    @property
    def _ratio(self) -> float | None:
        return self.parameters.get("ratio")

    @property
    def engines(self) -> tuple[str, ...]:
        return ("local",) if self._ratio == np.inf else ("direct",)

    def judge(self, x: Array, y: Array, rng: Generator) -> Verdicts:
        if not (size := self._judged(len(y))):
            return None
        if self._ratio is None:
            return np.arange(size), self.verdicts(x, y, None, rng)
        edited, reference = x[:size].copy("K"), x[size:].copy("K")
        return np.arange(size), self.verdicts(reference, y[size:], edited, rng)

    def _judged(self, n: int) -> int:
        """How many of n points a round judges; 0 if they would have fewer than k judges."""
        if self._ratio is None:
            return n if n > self.vote.k else 0
        size = round(n / (1 + self._ratio))
        return size if size <= n - self.vote.k else 0

    def check_judges(self, n: int) -> None:
        k, ratio = self.vote.k, self._ratio
        if ratio == np.inf:
            check_k(k, n)
        elif ratio is None and not self._judged(n):
            raise InputError(f"leaving one out needs k < N, but k = {k} and N = {n}")
        elif not self._judged(n):
            raise InputError(f"N = {n} cannot be split at ratio {ratio:g} with k = {k} to judge by")

    def fewest_judges(self, n: int) -> float:
        ratio, rounds = self._ratio or np.inf, self.vote.rounds
        return n * min(ratio, 1) * (1 + ratio) ** -rounds if rounds and ratio < np.inf else n
