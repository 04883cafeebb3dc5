"""The names that every other module shares."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

Array = NDArray[Any]


class InputError(ValueError):
    """The caller asked for something that cannot be done; the message names the cause."""


class Integral(NamedTuple):
    """A value found by numerical integration, with a bound on its numerical error."""

    value: Any
    accuracy: float
