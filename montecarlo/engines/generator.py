"""NumPy's generator, with its commonest deviates and its permutations drawn by numba.

They come several times as fast, since the state of SFC64 stays in registers.
The uniform and normal deviates are NumPy's own.
"""

import math
from typing import Any

import numpy as np
from numba.np.random import _constants as ziggurat

from montecarlo.engines.exponential import expm1
from montecarlo.neighbours.jit import bare_kernel, helper
from theory import Array

State = tuple[np.uint64, np.uint64, np.uint64, np.uint64]
FEWEST = 1024  # deviates, for which it is worth fetching the state
WIDTHS, LIMITS, HEIGHTS = ziggurat.wi_double, ziggurat.ki_double, ziggurat.fi_double
SIGNED_WIDTHS, TAIL = np.r_[WIDTHS, -WIDTHS], ziggurat.ziggurat_nor_r


class Generator(np.random.Generator):
    def standard_normal(self, size: Any = None, dtype: Any = float, out: Any = None) -> Any:
        if out is None or out.size < FEWEST or out.ndim > 1 or out.dtype != float:
            return super().standard_normal(size, dtype, out)
        return self._filled(_normals, out)

    def random(self, size: Any = None, dtype: Any = float, out: Any = None) -> Any:
        if not (isinstance(size, int) and size >= FEWEST and dtype is float and out is None):
            return super().random(size, dtype, out)
        return self._filled(_uniforms, np.empty(size))

    def standard_t(self, df: Any, size: Any = None) -> Any:
        if not (isinstance(size, int) and size >= FEWEST and np.ndim(df) == 0):
            return super().standard_t(df, size)
        return self._filled(_students, np.empty(size), np.empty(FEWEST), float(df))

    def permutation(self, x: Any, axis: int = 0) -> Any:
        if not (isinstance(x, int) and x >= FEWEST):
            return super().permutation(x, axis)
        return self._filled(_shuffled, np.empty(x, np.intp))

    def _filled(self, fill: Any, out: Array, *parameters: Any) -> Array:
        whole: Any = self.bit_generator.state
        fill(whole["state"]["state"], out, *parameters)
        self.bit_generator.state = whole
        return out


@bare_kernel
def _normals(words: Array, out: Array) -> None:
    state = words[0], words[1], words[2], words[3]
    for i in range(len(out)):
        out[i], state = _normal(state)
    words[0], words[1], words[2], words[3] = state


@bare_kernel
def _uniforms(words: Array, out: Array) -> None:
    state = words[0], words[1], words[2], words[3]
    for i in range(len(out)):
        out[i], state = _uniform(state)
    words[0], words[1], words[2], words[3] = state


@bare_kernel
def _students(words: Array, out: Array, spare: Array, df: float) -> None:
    """Bailey's polar method, with its angle and its exponential taken from a pair of normals."""
    for start in range(0, len(out), len(spare)):
        some = out[start : start + len(spare)]
        _normals(words, some)
        _normals(words, spare[: len(some)])
        for i in range(len(some)):
            square = some[i] ** 2 + spare[i] ** 2 + 1e-300
            some[i] *= math.sqrt(df * expm1(square * (1 / df)) / square)


@bare_kernel
def _shuffled(words: Array, out: Array) -> None:
    state = words[0], words[1], words[2], words[3]
    for i in range(len(out)):
        u, state = _uniform(state)
        other = np.uint64(u * (i + 1))
        out[i], out[other] = out[other], i
    words[0], words[1], words[2], words[3] = state


@helper
def _normal(state: State) -> tuple[float, State]:
    """By Marsaglia and Tsang's ziggurat."""
    while True:
        bits, state = _bits(state)
        layer, along = bits & np.uint64(255), bits >> np.uint64(9) & np.uint64(2**52 - 1)
        x = np.int64(along) * SIGNED_WIDTHS[bits & np.uint64(511)]
        if along < LIMITS[layer]:
            return x, state
        while layer == 0:
            u, state = _uniform(state)
            v, state = _uniform(state)
            beyond = -math.log1p(-u) * (1 / TAIL)
            if -2 * math.log1p(-v) > beyond**2:
                return (-1 if along & np.uint64(256) else 1) * (TAIL + beyond), state
        u, state = _uniform(state)
        height = (HEIGHTS[layer - np.uint64(1)] - HEIGHTS[layer]) * u + HEIGHTS[layer]
        if height < math.exp(-x * x / 2):
            return x, state


@helper
def _uniform(state: State) -> tuple[float, State]:
    bits, state = _bits(state)
    return np.int64(bits >> np.uint64(11)) * 2.0**-53, state


@helper
def _bits(state: State) -> tuple[np.uint64, State]:
    """One step of Doty-Humphrey's SFC64."""
    a, b, c, counter = state
    bits, turned = a + b + counter, c << np.uint64(24) | c >> np.uint64(40)
    a, b = b ^ b >> np.uint64(11), c + (c << np.uint64(3))
    return bits, (a, b, turned + bits, counter + np.uint64(1))
