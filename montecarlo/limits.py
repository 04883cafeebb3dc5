"""The stated limits on what may be asked, and the checks that hold numbers to them."""

from decimal import Decimal
from numbers import Real
from typing import Any

from theory import InputError, machine

MOST_CELLS = 200_000
MOST_DIRECT_POINTS = 2 * 10**9  # rows are numbered in 32 bits
MOST_NEIGHBOURS = 100_000  # that are drawn or found one by one
SLIGHT_MEMORY = 2**26  # bytes, for which it is not worth asking whether they are free
SMALLEST_SE = 1e-15
RANGES = {
    "n": (1, 10**100),
    "k": (1, 10**9),
    "repeats": (2, 10**12),
    "queries": (1, 10**12),
    "seed": (0, 10**14),  # a spreadsheet keeps 15 digits
    "jobs": (1, machine.MOST_THREADS),
}


def whole(name: str, value: Any, span: tuple[float, float] | None = None) -> int:
    least, most = span or RANGES[name]
    is_number = isinstance(value, Real)
    if not (is_number and least <= value <= max(most, float(most)) and value % 1 == 0):
        shown = f"{most:,}" if most < 10**15 else f"{most:.0e}"
        raise InputError(f"{name} must be a whole number from {least} to {shown}, not {value}")
    return as_typed(float(value))


def as_typed(number: float) -> int:
    """The whole number that a float stands for: 1e23 is 10²³, though no float is."""
    return int(Decimal(f"{number:.15g}" if number > 2**53 else number))


def check_k(k: int, n: int) -> None:
    if not 1 <= k <= n:
        raise InputError(f"k = {k} must be from 1 to N = {n} samples")


def cores(jobs: int | None) -> int:
    """How many threads to use: by default, one for each core that this process may run on."""
    return machine.threads() if jobs is None else whole("jobs", jobs)
