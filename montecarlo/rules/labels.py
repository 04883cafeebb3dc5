"""How a reject stands among our classes, and among a user's labels."""

from enum import Enum
from typing import Any

import numpy as np

from theory import Array, InputError

REJECTED = -1  # among classes numbered from 0
# scikit-learn's metrics need labels of one type that sort. These sort first.
AMONG_NUMBERS, AMONG_WORDS = -999_999, "(reject)"


class Decision(Enum):
    """Equal to the label of a reject, whether the labels are numbers or words."""

    REJECT = "reject"

    __array_ufunc__, __pandas_priority__ = None, 5000  # arrays leave the comparison to us

    def __eq__(self, other: Any) -> Any:
        return other is self or (other == AMONG_NUMBERS) | (other == AMONG_WORDS)

    def __ne__(self, other: Any) -> Any:
        return other is not self and (other != AMONG_NUMBERS) & (other != AMONG_WORDS)

    def __int__(self) -> int:
        return AMONG_NUMBERS

    def __float__(self) -> float:
        return float(AMONG_NUMBERS)

    def __hash__(self) -> int:
        return hash(AMONG_NUMBERS)


REJECT = Decision.REJECT


def with_reject(classes: Array) -> Array:
    """The labels, and last that of a reject."""
    if np.any(classes == REJECT):
        raise InputError(
            f"the label {classes[classes == REJECT][0]} stands for a reject; rename it"
        )
    if classes.dtype.kind in "OUS":
        return np.append(classes.astype(object), AMONG_WORDS)
    return np.append(classes, AMONG_NUMBERS)
