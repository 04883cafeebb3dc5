"""From lists of options to the cells of a sweep, each with the engine that will run it."""

import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from montecarlo.engines.cell import Cell, Precision
from montecarlo.engines.choice import Unserved, with_engine
from montecarlo.limits import MOST_CELLS, SMALLEST_SE, whole
from montecarlo.rules.parameters import USUAL
from montecarlo.sweeps.named_rules import Named, named_rule
from theory import InputError, load_problem

log = logging.getLogger(__name__)
MOST_MESSAGES = 3
Axes = dict[str, Sequence[Any]]


def listed(values: Any) -> Sequence[Any]:
    """One value or several, as a sequence; a range stays lazy, so that its size can be refused."""
    if isinstance(values, range):
        return values
    several = isinstance(values, Iterable) and not isinstance(values, str)
    return list(values) if several and not hasattr(values, "fit") else [values]


def cells_of(
    problem: Any,
    rule: Any,
    grid: Mapping[str, Any] | None = None,
    versus: Any = None,
    n: Any = None,
    **options: Any,
) -> list[Cell]:
    """The valid cells in the product of what each rule takes. No n means the limit."""
    swept = {key: listed(values) for key, values in (grid or {}).items()}
    given = {key: listed(values) for key, values in options.items() if values is not None}
    problems, sizes = list(map(load_problem, listed(problem))), listed(n)
    rules = list(map(named_rule, listed(rule)))
    for key in swept:
        if not any(each.takes(key) for each in rules):
            raise InputError(f"no rule here has the parameter {key!r}")
    for key in given.keys() - {key for each in rules for key in each.parameters or ()}:
        log.warning("No rule here takes %s, so it is ignored.", key)
    axes = [_axes_of(each, swept, given) for each in rules]
    settings = sum(_size(outer) * _size(inner) for outer, inner in axes)
    if (count := len(problems) * len(sizes) * settings) > MOST_CELLS:
        raise InputError(f"the grid has {count:,} cells and the limit is {MOST_CELLS:,}: split it")
    sizes = [0] if n is None else [whole("n", size) for size in sizes]
    other = None if versus is None else named_rule(versus).made({})
    cells = [
        Cell(each, made, size, versus=other, grid=point)
        for each in problems
        for named, (outer, inner) in zip(rules, axes, strict=True)
        for point in _points(outer)
        for size, made in product(sizes, [named.made(point | own) for own in _points(inner)])
    ]
    return _valid(cells)


def _axes_of(rule: Named, swept: Axes, given: Axes) -> tuple[Axes, Axes]:
    """Those that get a column of their own, and the usual ones. What follows a rule's name wins
    over an option, and the grid over both."""
    free = [key for key in rule.parameters or () if key in given and key not in rule.settings]
    axes = {key: given[key] for key in free} | {k: v for k, v in swept.items() if rule.takes(k)}
    usual = {key: axes.pop(key) for key in USUAL if key in axes and rule.parameters}
    return axes, usual


def _size(axes: Axes) -> int:
    return math.prod(map(len, axes.values()))


def _points(axes: Axes) -> Iterator[dict[str, Any]]:
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))


def _valid(cells: list[Cell]) -> list[Cell]:
    valid, faults = [], []
    for cell in dict.fromkeys(cells):
        try:
            for rule in cell.rules:
                if rule.parameters.get("m", 0) is None and not rule.is_users:
                    raise InputError("m must be a number of rounds")
                rule.check(cell.n, cell.problem.classes)
            valid.append(cell)
        except InputError as fault:
            faults.append(f"{cell}: {fault}")
    report_skipped(faults, len(valid))
    return valid


def report_skipped(faults: list[str], left: int) -> None:
    if not left:
        raise InputError(faults[0] if faults else "the grid is empty")
    for fault in faults[:MOST_MESSAGES]:
        log.warning("Skipped %s.", fault)
    if len(faults) > MOST_MESSAGES:
        log.warning("Skipped %d more such cells.", len(faults) - MOST_MESSAGES)


def precision_of(
    se: float | None, repeats: int | None, queries: int | None, seed: int
) -> Precision:
    seed = whole("seed", seed)
    if repeats is None and queries is None:
        if se is not None and not SMALLEST_SE <= se < 1:
            raise InputError(f"se must be from {SMALLEST_SE:g} to below 1, not {se}")
        return Precision(float(se or 1e-3), seed=seed)
    if se is not None or repeats is None or queries is None:
        raise InputError("give either se, or both repeats and queries")
    return Precision(None, whole("repeats", repeats), whole("queries", queries), seed)


def with_engines(cells: list[Cell], engine: str, precision: Precision, **manner: Any) -> list[Cell]:
    """Those that their engine can serve. One that is past a limit refuses them all."""
    served, faults = [], []
    for cell in cells:
        try:
            served.append(with_engine(cell, engine, precision, **manner))
        except Unserved as fault:
            faults.append(str(fault))
    report_skipped(faults, len(served))
    return served
