"""Where blocks of work are done: threads of this process, or a Dask cluster."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import psutil
from threadpoolctl import ThreadpoolController

from montecarlo.limits import cores
from theory.basics import InputError


class Workers(NamedTuple):
    executor: Executor
    threads: int


@contextmanager
def workers(
    jobs: int | None = None, scheduler: Any = None, bytes_each: float = 1
) -> Iterator[Workers]:
    """Threads of this process, or a Dask cluster given by its address or by a client."""
    if scheduler is None:
        fitting = psutil.virtual_memory().available // bytes_each if bytes_each > 2**26 else np.inf
        count = int(max(min(cores(jobs), fitting), 1))
        executor = ThreadPoolExecutor(count)
        try:
            with _thread_pools().limit(limits=1, user_api="blas"):  # or they fight ours for cores
                yield Workers(executor, count)
        finally:
            executor.shutdown(wait=False, cancel_futures=True)
    elif isinstance(scheduler, str):
        with _connect(scheduler) as client, workers(scheduler=client) as cluster:
            yield cluster
    else:
        executor = scheduler.get_executor(pure=False)
        try:
            yield Workers(executor, max(sum(scheduler.nthreads().values()), cores(jobs)))
        finally:
            executor.shutdown(wait=False)


_thread_pools = cache(ThreadpoolController)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a scheduler needs Dask: install bayesgap's `dask` extra") from None
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
