"""How every kernel is compiled: serial, free of the GIL, and cached where that is possible."""

import hashlib
import logging
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
lazy import numba
lazy from numba.core import event

log = logging.getLogger(__name__)


class Kernel:
    """A function that numba compiles. Until it is used, numba is not even loaded."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self.py_func, self._options = function, options | {"error_model": "numpy"}

    def __call__(self, *args: Any) -> Any:
        return self.compiled(*args)

    @property
    def _numba_type_(self) -> Any:
        """By which one kernel can call another."""
        return self.compiled._numba_type_

    @cached_property
    def compiled(self) -> Any:
        _announce_compiling()
        try:
            return numba.njit(self.py_func, **self._options)
        except RuntimeError:  # nowhere to write a cache
            return numba.njit(self.py_func, **self._options | {"cache": False})


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that may allocate arrays."""
    # numba notices a change only in a kernel's own file. Naming the cache after every file that
    # its helpers can come from makes it notice those too.
    folders = Path(function.__code__.co_filename).parent, Path(__file__).parent
    function.__qualname__ += "_" + _digest(*folders)
    return Kernel(function, cache=True, nogil=True, **options)


def bare_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that allocates nothing, and so need not count references to arrays."""
    return kernel(function, _nrt=False)


def helper(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a step of an inner loop into its callers. A call would copy every array's header."""
    options |= {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return Kernel(function, forceinline=True, **options)


@cache
def _digest(*folders: Path) -> str:
    sources = sorted({path for folder in folders for path in folder.glob("*.py")})
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:10]


@cache
def _announce_compiling() -> None:
    say = cache(lambda: log.info("Compiling the kernels; later runs reuse them."))

    class Announcer(event.Listener):
        def on_start(self, compilation: Any) -> None:
            """numba tells of every compilation in the process, whoever's it is."""
            function = getattr(compilation.data["dispatcher"], "py_func", None)
            if str(getattr(function, "__module__", "")).startswith("montecarlo."):
                say()

        def on_end(self, compilation: Any) -> None:
            pass

    event.register("numba:compile", Announcer())


# Once glibc has freed a large block, it keeps smaller ones for reuse instead of returning each to
# the system. Kernels make many short-lived arrays, and page faults were a fifth of their time.
np.empty(31 * 2**20, np.uint8)
