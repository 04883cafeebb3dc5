"""The names that every other module shares."""

import hashlib
import json
from typing import Any, NamedTuple

from numpy.typing import NDArray

Array = NDArray[Any]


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
