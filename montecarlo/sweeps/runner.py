"""Run cells to their precision on any executor, with the same numbers on every one.

Work comes in numbered blocks, each with its own random stream. A cell adds up its blocks in order
and stops at its first passing checkpoint, so neither timing nor the other cells can affect it.
"""

import logging
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import psutil
from threadpoolctl import ThreadpoolController

from montecarlo.engines.cell import Cell, Precision
from montecarlo.engines.estimate import Estimate, Moments, means_and_covariance
from montecarlo.limits import cores
from montecarlo.sweeps.grid import ENGINES
from montecarlo.sweeps.named_rules import RuleError
from theory.basics import Array, InputError

log = logging.getLogger(__name__)
LONG = 120  # seconds; a cell that will take longer says so


@dataclass(frozen=True)
class Result:
    cell: Cell
    precision: Precision
    estimates: dict[str, Estimate]
    units: int
    covariance: Array  # of the measures' means

    @property
    def error(self) -> Estimate:
        return self.estimates["error"]

    def risk(self, cost: float) -> Estimate:
        """error + cost · reject, allowing for their being measured on the same queries."""
        weights, value = (
            np.array([1, cost]),
            self.error.value + cost * self.estimates["reject"].value,
        )
        variance = max(weights @ self.covariance[:2, :2] @ weights, 0)
        return replace(self.error, value=value, se=float(variance**0.5))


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


class _Run:
    """Cells that one stream of blocks serves."""

    def __init__(self, cells: list[Cell], precision: Precision) -> None:
        self.cells, self.precision, self.engine = cells, precision, ENGINES[cells[0].engine]
        self.pending: deque[tuple[list[Cell], Future[Moments]]] = deque()
        self.share_done = 0.0
        self._sums: dict[Cell, Array] = {}
        self._asked = self._added = self._looks = 0
        self._checkpoint = self._horizon = 2
        self._started, self._warned = time.monotonic(), False

    def wants_block(self) -> bool:
        if self.precision.se:
            return bool(self.cells) and self._asked < self._horizon
        return bool(self.cells and self._units(self._asked))

    def ask(self, executor: Executor) -> None:
        task = executor.submit(self.engine.simulate, self.cells, self.precision, self._asked)
        self.pending.append((self.cells, task))
        self._asked += 1

    def collect(self) -> Iterator[Result]:
        """Add the blocks that are ready, in order, and give the cells that are then finished."""
        while self.cells and self.pending and self.pending[0][1].done():
            cells, task = self.pending.popleft()
            measures, sums = task.result()
            for cell, own in zip(cells, sums, strict=True):
                self._sums[cell] = self._sums.get(cell, 0) + own
            self._added += 1
            if self.precision.se:
                yield from self._look(measures, sums=self._sums[self.cells[0]])
            elif self._units(self._added):
                total = self.precision.repeats * (
                    cells[0].engine == "direct" or self.precision.queries
                )
                self._report(self._sums[cells[0]][0, 0] / total)
            else:
                yield from (self._result(cell, measures) for cell in cells)
                self.cells = []

    def _units(self, block: int) -> int:
        return self.engine.units(self.cells[0], self.precision, block)

    def _look(self, measures: tuple[str, ...], sums: Array) -> Iterator[Result]:
        assert self.precision.se
        if self._added < self._checkpoint:
            return
        enough, units = sums[0, 0] >= self.engine.LEAST_UNITS, sums[0, 0]
        self._looks += bool(enough)
        self._checkpoint += 2 * (1 + self._checkpoint // 10)
        going, needed = [], self.engine.LEAST_UNITS / units
        for cell in self.cells:
            result = self._result(cell, measures)
            errors = [result.estimates[m].se for m in self.precision.watched if m in measures]
            excess = max(errors) / self.precision.se
            spent = units * self.engine.unit_seconds(cell, self.precision)
            if enough and (excess <= 1 or spent >= self.precision.budget):
                yield result
            else:
                going.append(cell)
                needed = max(needed, excess**2)
        self.cells = going
        # Blocks that will almost surely be needed may start early; that changes no result.
        self._horizon = max(self._checkpoint, int(self._added * min(0.7 * needed, 3)))
        self._report(1 / max(needed, 1))

    def _report(self, share_done: float) -> None:
        self.share_done = share_done
        if not self.cells or self._warned or self._added < 4:
            self._started = self._started if self._added > 2 else time.monotonic()  # past compiling
            return
        left = (time.monotonic() - self._started) * self._added / (self._added - 2) / share_done
        if left > LONG and self.precision.budget == np.inf:
            self._warned = True
            log.warning("%s will take about %s at this precision.", self.cells[0], duration(left))

    def _result(self, cell: Cell, measures: tuple[str, ...]) -> Result:
        units = self._sums[cell][0, 0]
        means, covariance = means_and_covariance(self._sums[cell])
        offsets, unseen = self.engine.baseline(cell, self.precision, units)
        for i in range(1 + cell.rule.rejects):  # the rates come first
            means[i] += offsets[i]
            covariance[i, i] += unseen**2
        errors = np.sqrt(np.maximum(covariance.diagonal(), 0)).tolist()
        estimates = {
            measure: Estimate(mean, se, units - 1, self._looks)
            for measure, mean, se in zip(measures, means.tolist(), errors, strict=True)
        }
        result = Result(cell, self.precision, estimates, int(units), covariance)
        if cell.rule.rejects and (accepted := 1 - estimates["reject"].value) > 1e-12:
            # By the delta method, error/accepted varies as the risk does at that cost.
            share = result.error.value / accepted
            se = result.risk(share).se / accepted
            estimates["accepted_error"] = replace(result.error, value=share, se=se)
        return result


class Heartbeat(NamedTuple):
    """Sent between results, with the share of cells that the runs under way have done."""

    underway: float


def run(
    cells: Iterable[Cell], precision: Precision, pool: Workers
) -> Iterator[Result | RuleError | Heartbeat]:
    """Results as they come. A user's rule that fails gives its error, and the rest go on."""
    kin: dict[Cell, list[Cell]] = {}
    for cell in cells:
        kin.setdefault(cell.kin(), []).append(cell)
    waiting, runs = deque(kin.values()), list[_Run]()
    window = 3 * pool.threads
    while runs or waiting:
        room = window - sum(len(each.pending) for each in runs)
        while room > 0:
            if not (hungry := next((each for each in runs if each.wants_block()), None)):
                if not waiting:
                    break
                runs.append(hungry := _Run(waiting.popleft(), precision))
            hungry.ask(pool.executor)
            room -= 1
        wait([each.pending[0][1] for each in runs if each.pending], 0.5, FIRST_COMPLETED)
        for each in runs:
            try:
                yield from each.collect()
            except RuleError as error:
                each.cells = []
                yield error
            for _, task in () if each.cells else each.pending:
                task.cancel()
        runs = [each for each in runs if each.cells]
        yield Heartbeat(sum(each.share_done * len(each.cells) for each in runs))


def results(cells: Iterable[Cell], precision: Precision, pool: Workers) -> dict[Cell, Result]:
    """Every cell's result, once all are finished."""
    found = {}
    for news in run(cells, precision, pool):
        if isinstance(news, RuleError):
            raise news
        if isinstance(news, Result):
            found[news.cell] = news
    return found


def duration(seconds: float) -> str:
    for unit, length in (("years", 31_557_600), ("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} seconds"
