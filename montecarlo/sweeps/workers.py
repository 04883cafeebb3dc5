"""Where blocks of work are done: threads of this process, or a Dask cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from montecarlo.limits import SLIGHT_MEMORY, cores
from montecarlo.sweeps.cluster import Cluster, connected
from theory import machine


class Workers(NamedTuple):
    executor: Executor
    threads: int
    check: Callable[[], None] = lambda: None  # raises if the work cannot go on
    result: Callable[[Future[Any]], Any] = Future.result


@contextmanager
def workers(
    jobs: int | None = None, scheduler: Any = None, bytes_each: float = 1
) -> Iterator[Workers]:
    """Threads of this process, or a Dask cluster given by its address or by a client."""
    with machine.limited_to(count := cores(jobs)):
        if scheduler is None:
            fitting = machine.free_memory() // bytes_each if bytes_each > SLIGHT_MEMORY else np.inf
            count = int(max(min(count, fitting), 1))
            executor = ThreadPoolExecutor(count, initializer=machine.use_one_thread)
            try:
                yield Workers(executor, count)
            finally:
                executor.shutdown(wait=False, cancel_futures=True)
        else:
            with connected(scheduler) as client, Cluster(client) as cluster:
                count = max(sum(client.nthreads().values()), count)
                yield Workers(cluster, count, cluster.check, cluster.result)
