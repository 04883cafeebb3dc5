"""Run cells to their precision on any executor, with the same numbers on every one."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import NamedTuple

from montecarlo.engines.cell import Cell, Precision
from montecarlo.engines.choice import ENGINES
from montecarlo.engines.estimate import Moments
from montecarlo.engines.result import Result
from montecarlo.sweeps.own_rules import as_probed, probe
from montecarlo.sweeps.stopping import Series
from montecarlo.sweeps.workers import Workers
from montecarlo.user_code import RuleError

# Brief blocks travel together, so that a task is worth the trouble of scheduling it.
TASK_SECONDS, TASK_BLOCKS = 0.01, 32

Request = tuple[Series, int, list[Cell]]  # a block, and the cells that still needed it
Outcome = tuple[Moments, float] | RuleError  # with the seconds that the block took


class Heartbeat(NamedTuple):
    """Sent between results, with how many cells' worth the unfinished ones have done."""

    underway: float


def run(
    cells: Iterable[Cell], precision: Precision, pool: Workers
) -> Iterator[Result | RuleError | Heartbeat]:
    """Results as they come. A user's rule that fails gives its error, and the rest go on."""
    families: dict[object, list[Cell]] = {}
    for cell in cells:
        families.setdefault(ENGINES[cell.engine].family(cell, precision), []).append(cell)
    waiting = deque(Series(group, precision, pool.threads) for group in families.values())
    active: list[Series] = []
    tasks: dict[Future[list[Outcome]], list[Request]] = {}
    while active or waiting:
        room = 2 * pool.threads - len(tasks)
        requests = _requests(active, waiting, room)
        for bundle in (requests[i::room] for i in range(min(room, len(requests)))):
            blocks = [(cells, block) for _, block, cells in bundle]
            tasks[pool.executor.submit(_simulate, blocks, precision)] = bundle
        for task in wait(tasks, 0.5, FIRST_COMPLETED).done:
            bundle = tasks.pop(task)
            try:
                outcomes = pool.result(task)
            except RuleError as error:
                outcomes = [error] * len(bundle)
            for (series, block, cells), outcome in zip(bundle, outcomes, strict=True):
                if not isinstance(outcome, RuleError):
                    yield from series.add(block, cells, *outcome)
                elif series.cells:
                    series.cells = []
                    yield outcome
        pool.check()
        active = [series for series in active if series.cells]
        yield Heartbeat(sum(series.share_done * len(series.cells) for series in active))


def probed(
    cells: list[Cell], precision: Precision, pool: Workers
) -> tuple[list[Cell], list[RuleError]]:
    """The cells, with each user's rule known by its behaviour, less those in which one fails."""
    tasks = {
        cell: pool.executor.submit(probe, cell, precision)
        for cell in cells
        if any(rule.is_users for rule in cell.rules)
    }
    if not tasks:
        return cells, []
    working, failures = [], []
    for cell in cells:
        while cell in tasks and wait([tasks[cell]], 0.5).not_done:
            pool.check()
        try:
            working.append(as_probed(cell, *pool.result(tasks[cell])) if cell in tasks else cell)
        except RuleError as error:
            failures.append(error)
    return working, failures


def results(
    cells: Iterable[Cell],
    precision: Precision,
    pool: Workers,
    beat: Callable[[], object] = lambda: None,
) -> dict[Cell, Result]:
    """Every cell's result, once all are finished."""
    found = {}
    for news in run(cells, precision, pool):
        if isinstance(news, RuleError):
            raise news
        if isinstance(news, Result):
            found[news.cell] = news
        beat()
    return found


def _requests(active: list[Series], waiting: deque[Series], room: float) -> list[Request]:
    """Blocks to fill this many tasks: for the series under way, and then for new ones."""
    requests, turn = list[Request](), 0
    while room > 1e-9 and (turn < len(active) or waiting):
        if turn == len(active):
            active.append(waiting.popleft())
        if not (series := active[turn]).wants_block():
            turn += 1
            continue
        block, seconds = series.ask()
        requests.append((series, block, series.cells))
        slow = series.cells[0].rule.is_users  # the formula knows nothing of a user's rule
        room -= 1 if slow else min(max(seconds / TASK_SECONDS, 1 / TASK_BLOCKS), 1)
    return requests


def _simulate(blocks: list[tuple[list[Cell], int]], precision: Precision) -> list[Outcome]:
    outcomes: list[Outcome] = []
    for cells, block in blocks:
        try:
            started = time.monotonic()
            moments = ENGINES[cells[0].engine].simulate(cells, precision, block)
            outcomes.append((moments, time.monotonic() - started))
        except RuleError as error:
            outcomes.append(error)
    return outcomes
