"""NumPy's generator, with the same normal deviates drawn three times as fast by numba."""

from typing import Any

import numpy as np

from montecarlo.neighbours.jit import kernel
from theory.basics import Array


class Generator(np.random.Generator):
    def standard_normal(self, size: Any = None, dtype: Any = float, out: Any = None) -> Any:
        if out is None or out.size < 4096 or out.ndim > 1 or out.dtype != float:
            return super().standard_normal(size, dtype, out)
        _fill(self, out)
        return out


@kernel
def _fill(rng: np.random.Generator, out: Array) -> None:
    for i in range(len(out)):
        out[i] = rng.standard_normal()
