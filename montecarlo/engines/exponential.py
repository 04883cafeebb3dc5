"""The exponential in plain arithmetic, which the compiler can vectorise. Without AVX-512, NumPy's
takes one number at a time."""

import math
from functools import partial

import numpy as np

from montecarlo.neighbours.jit import bare_kernel, helper
from theory import Array

SERIES = tuple(1 / math.factorial(n) for n in range(13, 0, -1))  # to rounding, within log(2)/2
LOG_2, LOG_2_REST = 0.6931471803691238, 1.9082149292705877e-10  # the first ends in 20 zero bits
ROUNDER = 1.5 * 2.0**52  # adding it leaves a whole number in the lowest bits
LOWEST, HIGHEST = -708.0, 709.0


def exp(x: Array) -> Array:
    """Of numbers up to HIGHEST, in place if it can be."""
    x = np.ascontiguousarray(x)
    _exponentiate(x.reshape(-1))
    return x


@bare_kernel
def _exponentiate(x: Array) -> None:
    for i in range(len(x)):
        power, rest = _parts(x[i])
        x[i] = 0.0 if x[i] < LOWEST else power * rest + power


@helper
def expm1(x: float) -> float:
    power, rest = _parts(x)
    return np.inf if x > HIGHEST else power * rest + (power - 1)


@partial(helper, fastmath={"contract"})
def _parts(x: float) -> tuple[float, float]:
    """2ⁿ and r, such that eˣ = 2ⁿ(1 + r)."""
    rounded = x * (1 / math.log(2)) + ROUNDER
    n = rounded - ROUNDER
    reduced, rest = x - n * LOG_2 - n * LOG_2_REST, 0.0
    for coefficient in SERIES:
        rest = rest * reduced + coefficient
    power = np.int64(np.float64(rounded).view(np.int64) + 1023 << 52).view(np.float64)
    return power, rest * reduced
