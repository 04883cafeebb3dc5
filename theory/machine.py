"""What this process may use of the machine, of which a container or `ulimit` may allow less."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import psutil
lazy import joblib
lazy from threadpoolctl import ThreadpoolController

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# For each version of control groups: its folder, limit, usage, and the part of that which is cache.
MEMORY_FILES = (
    ("", "memory.max", "memory.current", "inactive_file"),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)
MOST_THREADS = 1024
COMPILER_SPACE = 2**29  # of addresses, which numba and the threads' own heaps have yet to take

_threads = ContextVar[int | None]("threads", default=None)
_blas = threading.Lock()


@cache
def cores() -> int:
    return joblib.cpu_count()


def threads() -> int:
    """How many an integral or a search may run on."""
    return _threads.get() or cores()


def use_one_thread() -> None:
    """For the rest of this thread's life, since it is one of a pool."""
    _threads.set(1)


def share_out(work: Callable[[int], object], items: Iterable[int], count: int) -> None:
    """On this thread and count − 1 others, each of which takes the next item when it is free."""
    waiting = iter(items)

    def take() -> None:
        try:
            for item in waiting:
                work(item)
        finally:
            list(waiting)  # after a failure or an interrupt, the others stop too

    others = [_helpers(os.getpid()).submit(take) for _ in range(count - 1)]
    take()
    for other in others:
        if not other.cancel():
            other.result()


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """They are kept, since starting one takes as long as a small search. A fork has none."""
    return ThreadPoolExecutor(MOST_THREADS)


@contextlib.contextmanager
def using(count: int) -> Iterator[None]:
    """Integrals and searches take this many threads."""
    token = _threads.set(count)
    try:
        yield
    finally:
        _threads.reset(token)


@contextlib.contextmanager
def limited_to(count: int) -> Iterator[None]:
    """The same, and BLAS takes one, or it would fight them for the cores."""
    with using(count), contextlib.ExitStack() as stack:
        # BLAS's count is the whole process's. A second run would put back the first's limit.
        if _blas.acquire(blocking=False):
            stack.callback(_blas.release)
            stack.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        yield


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


def free_memory() -> float:
    """In bytes."""
    free = [psutil.virtual_memory().available, *_free_in_control_groups()]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            free.append(limit - process.memory_info().vms - COMPILER_SPACE)
    return max(min(free), 0)


def _free_in_control_groups() -> Iterator[int]:
    lines = MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []
    groups = {Path(line.split(":", 2)[2].lstrip("/")) for line in lines}
    for group in {above for own in groups for above in (own, *own.parents)}:
        for folder, limit, usage, cached in MEMORY_FILES:
            with contextlib.suppress(OSError, ValueError):  # no such group, or its limit is "max"
                place = CGROUPS / folder / group
                left = int((place / limit).read_text()) - int((place / usage).read_text())
                counts = dict(map(str.split, (place / "memory.stat").read_text().splitlines()))
                yield left + int(counts.get(cached, 0))
