"""Run cells to their precision on any executor, with the same numbers on every one."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import NamedTuple

from montecarlo.engines.cell import Cell, Precision
from montecarlo.engines.estimate import Moments
from montecarlo.engines.result import Result
from montecarlo.sweeps.grid import ENGINES
from montecarlo.sweeps.own_rules import as_probed, own_cells, probe
from montecarlo.sweeps.tally import Tally
from montecarlo.sweeps.workers import Workers
from montecarlo.user_code import RuleError

# Brief blocks travel together, so that a task is worth the trouble of scheduling it.
TASK_SECONDS, TASK_BLOCKS = 0.02, 32

Request = tuple[Tally, int, list[Cell]]  # a block, and the cells that still needed it
Outcome = tuple[Moments, float] | RuleError  # with the seconds that the block took


class Heartbeat(NamedTuple):
    """Sent between results, with how many cells' worth the unfinished ones have done."""

    underway: float


def run(
    cells: Iterable[Cell], precision: Precision, pool: Workers
) -> Iterator[Result | RuleError | Heartbeat]:
    """Results as they come. A user's rule that fails gives its error, and the rest go on."""
    kin: dict[object, list[Cell]] = {}
    for cell in cells:
        kin.setdefault(ENGINES[cell.engine].kin(cell, precision), []).append(cell)
    waiting = deque(Tally(group, precision, pool.threads) for group in kin.values())
    tallies: list[Tally] = []
    tasks: dict[Future[list[Outcome]], list[Request]] = {}
    while tallies or waiting:
        room = 2 * pool.threads - len(tasks)
        requests = _requests(tallies, waiting, room)
        for bundle in (requests[i::room] for i in range(min(room, len(requests)))):
            blocks = [(cells, block) for _, block, cells in bundle]
            tasks[pool.executor.submit(_simulate, blocks, precision)] = bundle
        for task in wait(tasks, 0.5, FIRST_COMPLETED).done:
            bundle = tasks.pop(task)
            try:
                outcomes = pool.result(task)
            except RuleError as error:
                outcomes = [error] * len(bundle)
            for (tally, block, cells), outcome in zip(bundle, outcomes, strict=True):
                if not isinstance(outcome, RuleError):
                    yield from tally.add(block, cells, *outcome)
                elif tally.cells:
                    tally.cells = []
                    yield outcome
        pool.check()
        tallies = [tally for tally in tallies if tally.cells]
        yield Heartbeat(sum(tally.share_done * len(tally.cells) for tally in tallies))


def probed(
    cells: list[Cell], precision: Precision, pool: Workers
) -> tuple[list[Cell], list[RuleError]]:
    """The cells, with each user's rule known by its behaviour, less those in which one fails."""
    own = dict.fromkeys(each for cell in cells for each in own_cells(cell))
    tasks = {each: pool.executor.submit(probe, each, precision) for each in own}
    behaviours, failures = {}, []
    for each, task in tasks.items():
        while wait([task], 0.5).not_done:
            pool.check()
        try:
            behaviours[each] = pool.result(task)
        except RuleError as error:
            failures.append(error)
    working = [cell for cell in cells if behaviours.keys() >= set(own_cells(cell))]
    return [as_probed(cell, behaviours) for cell in working] if own else cells, failures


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


def _requests(tallies: list[Tally], waiting: deque[Tally], room: float) -> list[Request]:
    """Blocks to fill this many tasks: for the tallies under way, and then for new ones."""
    requests, turn = list[Request](), 0
    while room > 1e-9 and (turn < len(tallies) or waiting):
        if turn == len(tallies):
            tallies.append(waiting.popleft())
        if not (tally := tallies[turn]).wants_block():
            turn += 1
            continue
        block, seconds = tally.ask()
        requests.append((tally, block, tally.cells))
        slow = tally.cells[0].rule.digest  # the formula knows nothing of a user's rule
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
