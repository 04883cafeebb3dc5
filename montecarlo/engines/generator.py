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
MOST_VALUES, RUN = 64, 256  # of integers, at which under a quarter of the runs are drawn again
WIDTHS, LIMITS, HEIGHTS = ziggurat.wi_double, ziggurat.ki_double, ziggurat.fi_double
SIGNED_WIDTHS, TAIL = np.r_[WIDTHS, -WIDTHS], ziggurat.ziggurat_nor_r


class Generator(np.random.Generator):
    """A user's sampler gets one too, so each method takes whatever NumPy's does."""

    def standard_normal(self, size: Any = None, dtype: Any = float, out: Any = None) -> Any:
        if (room := _room(size, dtype, out)) is None:
            return super().standard_normal(size, dtype, out)
        return self._filled(_normals, room)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        if (room := _room(size)) is None or not np.min(scale) >= 0:
            return super().normal(loc, scale, size)
        np.multiply(self._filled(_normals, room), np.asarray(scale, float), out=room)
        return np.add(room, np.asarray(loc, float), out=room)

    def random(self, size: Any = None, dtype: Any = float, out: Any = None) -> Any:
        if (room := _room(size, dtype, out)) is None:
            return super().random(size, dtype, out)
        return self._filled(_uniforms, room)

    def standard_t(self, df: Any, size: Any = None) -> Any:
        if (room := _room(size)) is None or not (np.ndim(df) == 0 and 0 < df < np.inf):
            return super().standard_t(df, size)
        return self._filled(_students, room, np.empty(FEWEST), float(df))

    def integers(
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = int, endpoint: bool = False
    ) -> Any:
        start, stop = (0, low) if high is None else (low, high)
        plain = isinstance(start, int) and isinstance(stop, int) and np.dtype(dtype).kind in "iu"
        if not (plain and _is_many(size) and _fits(start, stop := stop + endpoint, dtype)):
            return super().integers(low, high, size, dtype, endpoint)
        room, spare = np.empty(size, dtype), np.empty(RUN // 4, np.uint64)
        return self._filled(_integers, room, spare, start, np.uint16(stop - start))

    def permutation(self, x: Any, axis: int = 0) -> Any:
        if not (isinstance(x, int) and x >= FEWEST):
            return super().permutation(x, axis)
        return self._filled(_shuffled, np.empty(x, np.intp))

    def _filled(self, fill: Any, out: Array, *parameters: Any) -> Array:
        whole: Any = self.bit_generator.state
        fill(whole["state"]["state"], out.reshape(-1), *parameters)
        self.bit_generator.state = whole
        return out


def _is_many(size: Any) -> bool:
    return size is not None and (size if isinstance(size, int) else np.prod(size)) >= FEWEST


def _fits(start: int, stop: int, dtype: Any) -> bool:
    limits = np.iinfo(dtype)
    low, high = max(limits.min, -(2**31)), min(limits.max + 1, 2**31)
    return low <= start < stop <= min(high, start + MOST_VALUES)


def _room(size: Any, dtype: Any = float, out: Any = None) -> Array | None:
    """The array for a kernel to fill, unless NumPy had better."""
    if out is None:
        return np.empty(size) if _is_many(size) and np.dtype(dtype) == float else None
    plain = size is None and out.dtype == dtype == np.dtype(float) and out.flags.carray
    return out if plain and out.size >= FEWEST else None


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
def _integers(words: Array, out: Array, spare: Array, low: int, width: np.uint16) -> None:
    """By Lemire's multiplication, of each quarter of a word. A few products would make them uneven,
    and a run with one is drawn again."""
    state, start = (words[0], words[1], words[2], words[3]), 0
    quarters, floor = spare.view(np.uint16), np.uint16(2**16 % width)
    while start < len(out):
        for i in range(len(spare)):
            spare[i], state = _bits(state)
        some, uneven = out[start : start + len(quarters)], False
        for i in range(len(some)):
            product = np.uint32(np.uint32(quarters[i]) * np.uint32(width))
            some[i] = low + np.int32(product >> 16)
            uneven |= bool(np.uint16(product) < floor)
        start += 0 if uneven else len(some)
    words[0], words[1], words[2], words[3] = state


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
