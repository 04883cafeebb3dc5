"""What an engine is. Its work comes in numbered blocks of independent units."""

from collections.abc import Hashable, Sequence
from typing import Protocol

from montecarlo.engines.cell import Cell, Precision
from montecarlo.engines.estimate import Moments
from montecarlo.engines.unmet import Unmet
from theory import Integral


class Engine(Protocol):
    def refusal(self, cell: Cell) -> str | None:
        """Why it cannot serve this cell."""

    def family(self, cell: Cell, precision: Precision) -> Hashable:
        """The same for all cells that one stream of blocks can serve."""

    def units(self, cell: Cell, precision: Precision, block: int) -> int:
        """How many a block has; 0 once a fixed amount of work is done."""

    def simulate(self, cells: Sequence[Cell], precision: Precision, block: int) -> Moments:
        """One block, for cells of one family."""

    def controls(self, cell: Cell, precision: Precision) -> dict[str, Integral]:
        """The mean of what it subtracts from each measure, to lower the noise."""

    def unseen(self, cell: Cell, precision: Precision, count: float) -> Unmet:
        """What the spread of this many units cannot show."""

    def work(self, cell: Cell, precision: Precision, count: int) -> dict[str, int]:
        """Columns that describe this many units."""

    def unit_seconds(self, cell: Cell, precision: Precision) -> float:
        """A fixed, rough formula for a unit's time on one core."""

    def units_needed(self, cell: Cell, precision: Precision) -> float:
        """Another, for how many units the precision takes."""

    def memory(self, cell: Cell, precision: Precision) -> float:
        """The most bytes that one thread needs."""
