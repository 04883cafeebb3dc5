"""How every kernel is compiled: serial, free of the GIL, and cached where that is possible."""

import hashlib
import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event

log = logging.getLogger(__name__)
_kernels: list[object] = []


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that may allocate arrays."""
    # numba notices a change only in a kernel's own file. Naming the cache after every file that
    # its helpers can come from makes it notice those too.
    folders = Path(function.__code__.co_filename).parent, Path(__file__).parent
    function.__qualname__ += "_" + _digest(*folders)
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        compiled = numba.njit(function, cache=True, **options)
    except RuntimeError:  # nowhere to write a cache
        compiled = numba.njit(function, **options)
    _kernels.append(compiled)
    return compiled


def bare_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that allocates nothing, and so need not count references to arrays."""
    return kernel(function, _nrt=False)


def helper(function: Callable[..., Any], **more: Any) -> Any:
    """Compile a step of a kernel's inner loop into its callers."""
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(function, error_model="numpy", forceinline=True, **options, **more)


@cache
def _digest(*folders: Path) -> str:
    sources = sorted({path for folder in folders for path in folder.glob("*.py")})
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:10]


class _Announcer(event.Listener):
    said = False

    def on_start(self, compilation: Any) -> None:
        """numba tells of every compilation in the process, whoever's it is."""
        if not self.said and compilation.data["dispatcher"] in _kernels:
            self.said = True
            log.info("Compiling the kernels; later runs reuse them.")

    def on_end(self, compilation: Any) -> None:
        pass


# Once glibc has freed a large block, it keeps smaller ones for reuse instead of returning each to
# the system. Kernels make many short-lived arrays, and page faults were a fifth of their time.
np.empty(31 * 2**20, np.uint8)

event.register("numba:compile", _Announcer())
