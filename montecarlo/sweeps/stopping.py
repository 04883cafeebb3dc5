"""Adding up blocks of work, and deciding when a cell has had enough.

Blocks are numbered, and each has its own random stream. A cell adds its blocks in order and stops
at its first passing checkpoint, so neither timing nor the other cells can affect it.
"""

import logging
from collections.abc import Iterator

import numpy as np

from montecarlo.engines.cell import LEAST_UNITS, Cell, Precision
from montecarlo.engines.choice import ENGINES
from montecarlo.engines.estimate import Estimate, Moments, Sums
from montecarlo.engines.result import Result, result_of
from theory import Array

log = logging.getLogger(__name__)
LONG = 120  # seconds; a cell that will take longer says so
PILOT = 1.0  # seconds of work, by which its pace and its variance are known well enough to say


class Series:
    """The blocks that serve one family of cells."""

    def __init__(self, cells: list[Cell], precision: Precision, threads: int) -> None:
        self.cells, self.precision, self.engine = cells, precision, ENGINES[cells[0].engine]
        self.share_done = 0.0
        self._sums: dict[Cell, Array] = {}
        self._early: dict[int, tuple[list[Cell], Moments]] = {}  # blocks that wait for their turn
        self._unit_seconds = self.engine.unit_seconds(cells[-1], precision)
        self._sizes: dict[int, int] = {}
        self._asked = self._added = self._looks = 0
        self._checkpoint = self._horizon = 2
        self._threads, self._warned = threads, False
        self._pace = np.inf  # the least seconds for a unit; a slower block may have been compiling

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
        self._pace = min(self._pace, seconds / moments.sums[0, 0, 0, 0])
        while self.cells and self._added in self._early:
            cells, (measures, sums) = self._early.pop(self._added)
            for cell, own in zip(cells, sums, strict=True):
                self._sums[cell] = self._sums[cell] + own if self._added else own
            self._added += 1
            units = self._sums[self.cells[0]][0, 0, 0]
            if self.precision.se:
                yield from self._look(measures, units)
            elif self._units(self._added):
                self._report(units, units / self.engine.units_needed(cells[0], self.precision))
            else:
                yield from (self._result(cell, measures) for cell in cells)
                self.cells = []

    def _units(self, block: int) -> int:
        if block not in self._sizes:
            self._sizes[block] = self.engine.units(self.cells[0], self.precision, block)
        return self._sizes[block]

    def _look(self, measures: tuple[str, ...], units: float) -> Iterator[Result]:
        assert self.precision.se
        if self._added < self._checkpoint:
            return
        enough = units >= LEAST_UNITS
        self._looks += bool(enough)
        self._checkpoint += 2 * (1 + self._checkpoint // 10)
        going, needed = [], LEAST_UNITS / units
        for cell in self.cells:
            result = self._result(cell, measures)
            watched = (result.measures if self.precision.of_excess else result.estimates).items()
            short = max(
                (self._short(e) for m, e in watched if m in self.precision.watched), default=0
            )
            spent = units * self.engine.unit_seconds(cell, self.precision)
            if enough and (short <= 1 or spent >= self.precision.budget):
                if short > 1 and self.precision.of_excess:
                    log.warning("The excess of %s is too small to find to that share.", cell)
                yield result
            else:
                going.append(cell)
                needed = max(needed, short**2)
        self.cells = going
        # Blocks that will almost surely be needed may start early; that changes no result.
        self._horizon = max(self._checkpoint, int(self._added * min(0.7 * needed, 3)))
        self._report(units, 1 / max(needed, 1))

    def _short(self, estimate: Estimate) -> float:
        """How many times larger its standard error is than it should be."""
        assert self.precision.se
        relative = self.precision.share * abs(estimate.value) if estimate.value else np.inf
        return estimate.se / min(self.precision.se, relative)

    def _report(self, units: float, share_done: float) -> None:
        self.share_done, worked = share_done, self._pace * units
        known = worked > PILOT and self._added > self._threads
        if known and self.cells and not self._warned and self.precision.budget == np.inf:
            total = worked / share_done / self._threads
            if total > LONG:
                self._warned = True
                log.warning("%s will take about %s.", self.cells[0], _duration(total))

    def _result(self, cell: Cell, measures: tuple[str, ...]) -> Result:
        sums = Sums(measures, self._sums[cell])
        return result_of(cell, self.precision, self.engine, sums, self._looks)


def _duration(seconds: float) -> str:
    for unit, length in (("years", 31_557_600), ("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} seconds"
