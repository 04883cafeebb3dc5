"""The names that every other module shares."""

import hashlib
import json
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

from numpy.typing import NDArray

Array = NDArray[Any]
T = TypeVar("T")


class InputError(ValueError):
    """The caller asked for something that cannot be done; the message names the cause."""


class Integral(NamedTuple):
    """A value found by numerical integration, with a bound on its numerical error."""

    value: Any
    accuracy: float


def digest(*content: Any) -> bytes:
    """Of numbers, text, arrays and lists of them, by their values: a repr may change."""
    return hashlib.sha256(json.dumps(content, default=_plain).encode()).digest()


def _plain(value: Any) -> Any:
    return value.hex() if isinstance(value, bytes) else value.tolist()


class once(Generic[T]):
    """A cached property. Python 3.11's own has one lock for all instances, and threads queue."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, _: Any = None) -> T:
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value
