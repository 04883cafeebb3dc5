"""Adding up blocks of work, and deciding when a cell has had enough.

Blocks are numbered, and each has its own random stream. A cell adds its blocks in order and stops
at its first passing checkpoint, so neither timing nor the other cells can affect it.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from montecarlo.engines.cell import Cell, Precision
from montecarlo.engines.estimate import Estimate, Moments, means_and_covariance
from montecarlo.sweeps.grid import ENGINES
from theory.basics import Array, InputError

log = logging.getLogger(__name__)
LONG = 120  # seconds; a cell that will take longer says so


@dataclass(frozen=True)
class Result:
    cell: Cell
    precision: Precision
    estimates: dict[str, Estimate]
    units: int
    covariance: Array  # of the measures' means

    @property
    def error(self) -> Estimate:
        return self.estimates["error"]

    def risk(self, cost: float) -> Estimate:
        """error + cost · reject, allowing for their being measured on the same queries."""
        weights, value = (
            np.array([1, cost]),
            self.error.value + cost * self.estimates["reject"].value,
        )
        variance = max(weights @ self.covariance[:2, :2] @ weights, 0)
        return replace(self.error, value=value, se=float(variance**0.5))


class Tally:
    """Cells that one stream of blocks serves."""

    def __init__(self, cells: list[Cell], precision: Precision, threads: int) -> None:
        self.cells, self.precision, self.engine = cells, precision, ENGINES[cells[0].engine]
        self.share_done = 0.0
        self._sums: dict[Cell, Array] = {}
        self._early: dict[int, tuple[list[Cell], Moments]] = {}  # blocks that wait for their turn
        self._unit_seconds = self.engine.unit_seconds(cells[-1], precision)
        self._asked = self._added = self._looks = 0
        self._checkpoint = self._horizon = 2
        self._threads, self._pace, self._warned = threads, 0.0, False

    def wants_block(self) -> bool:
        if self.precision.se:
            return bool(self.cells) and self._asked < self._horizon
        return bool(self.cells and self._units(self._asked))

    def ask(self) -> tuple[int, float]:
        """The number of the next block, and about how many seconds it will take."""
        self._asked += 1
        return self._asked - 1, self._units(self._asked - 1) * self._unit_seconds

    def add(
        self, block: int, cells: list[Cell], moments: Moments, seconds: float
    ) -> Iterator[Result]:
        """Take a finished block, and give the cells that are then finished."""
        self._early[block] = cells, moments
        self._pace = seconds if block >= self._threads else 0.0
        while self.cells and self._added in self._early:
            cells, (measures, sums) = self._early.pop(self._added)
            for cell, own in zip(cells, sums, strict=True):
                self._sums[cell] = self._sums.get(cell, 0) + own
            self._added += 1
            units = self._sums[self.cells[0]][0, 0]
            if self.precision.se:
                yield from self._look(measures, units)
            elif self._units(self._added):
                self._report(units / self.engine.units_needed(cells[0], self.precision))
            else:
                yield from (self._result(cell, measures) for cell in cells)
                self.cells = []

    def _units(self, block: int) -> int:
        return self.engine.units(self.cells[0], self.precision, block)

    def _look(self, measures: tuple[str, ...], units: float) -> Iterator[Result]:
        assert self.precision.se
        if self._added < self._checkpoint:
            return
        enough = units >= self.engine.LEAST_UNITS
        self._looks += bool(enough)
        self._checkpoint += 2 * (1 + self._checkpoint // 10)
        going, needed = [], self.engine.LEAST_UNITS / units
        for cell in self.cells:
            result = self._result(cell, measures)
            errors = [result.estimates[m].se for m in self.precision.watched if m in measures]
            excess = max(errors) / self.precision.se
            spent = units * self.engine.unit_seconds(cell, self.precision)
            if enough and (excess <= 1 or spent >= self.precision.budget):
                yield result
            else:
                going.append(cell)
                needed = max(needed, excess**2)
        self.cells = going
        # Blocks that will almost surely be needed may start early; that changes no result.
        self._horizon = max(self._checkpoint, int(self._added * min(0.7 * needed, 3)))
        self._report(1 / max(needed, 1))

    def _report(self, share_done: float) -> None:
        self.share_done = share_done
        worked = self._pace * self._added  # by the latest block; the first ones may have compiled
        if self.cells and worked > 0.3 and not self._warned and self.precision.budget == np.inf:
            total = worked / share_done / self._threads
            if total > LONG:
                self._warned = True
                log.warning("%s will take about %s.", self.cells[0], _duration(total))

    def _result(self, cell: Cell, measures: tuple[str, ...]) -> Result:
        if not np.isfinite(self._sums[cell]).all():
            raise InputError(f"{cell}: a point or its posterior is NaN or infinite")
        units = self._sums[cell][0, 0]
        means, covariance = means_and_covariance(self._sums[cell])
        offsets, unseen = self.engine.baseline(cell, self.precision, units)
        for i in range(1 + cell.rule.rejects):  # the rates come first
            means[i] += offsets[i]
            covariance[i, i] += unseen**2
        errors = np.sqrt(np.maximum(covariance.diagonal(), 0)).tolist()
        estimates = {
            measure: Estimate(mean, se, units - 1, self._looks)
            for measure, mean, se in zip(measures, means.tolist(), errors, strict=True)
        }
        result = Result(cell, self.precision, estimates, int(units), covariance)
        if cell.rule.rejects and (accepted := 1 - estimates["reject"].value) > 1e-12:
            # By the delta method, error/accepted varies as the risk does at that cost.
            share = result.error.value / accepted
            se = result.risk(share).se / accepted
            estimates["accepted_error"] = replace(result.error, value=share, se=se)
        return result


def _duration(seconds: float) -> str:
    for unit, length in (("years", 31_557_600), ("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} seconds"
