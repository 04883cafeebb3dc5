"""From lists of options to the cells of a sweep, each with the engine that will run it."""

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from numbers import Real
from typing import Any

import numpy as np

from montecarlo.engines import direct, local
from montecarlo.engines.cell import OPTIONS, Cell, Precision, Rule
from montecarlo.limits import (
    MOST_CELLS,
    MOST_DIRECT_POINTS,
    MOST_NEIGHBOURS,
    SLIGHT_MEMORY,
    SMALLEST_SE,
    whole,
)
from montecarlo.sweeps.named_rules import named_rule
from theory import InputError, load_problem, machine

log = logging.getLogger(__name__)
ENGINES = {"direct": direct, "local": local}
MOST_MESSAGES = 3
LARGEST_SAMPLE = 10**7  # that is drawn whole unasked: about a gigabyte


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
    **options: Any,
) -> list[Cell]:
    """The valid cells in the product of the options that each rule takes. No n means the limit."""
    given = {key: listed(values) for key, values in options.items() if values is not None}
    axes = {key: listed(values) for key, values in (grid or {}).items()}
    _check_size(math.prod(map(len, axes.values())))
    points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    problems = [load_problem(source) for source in listed(problem)]
    rules = [named_rule(source, point) for source in listed(rule) for point in points]
    if unused := axes.keys() - {key for each in rules for key, _ in each.settings}:
        raise InputError(f"no rule here has the parameter {min(unused)!r}")
    for key in sorted(given.keys() - {"n", *(key for each in rules for key in each.options)}):
        log.warning("No rule here takes %s, so it is ignored.", key)
    baseline = None if versus is None else named_rule(versus)
    choices = [_choices(each, given) for each in rules]
    _check_size(len(problems) * sum(math.prod(map(len, choice.values())) for choice in choices))
    cells, faults = dict[Cell, None](), []
    for each, (rule, choice) in product(problems, zip(rules, choices, strict=True)):
        bare = replace(rule, settings=tuple(rule.keywords.items()))  # the cell holds the options
        checked = [[_checked(key, value) for value in values] for key, values in choice.items()]
        for values in product(*checked):
            setting = dict(zip(choice, values, strict=True))
            if "quorum" in rule.options:
                setting.setdefault("quorum", setting.get("k", 1))
            cell = Cell(each, bare, **setting)
            try:
                rule.check(cell)
                if baseline:
                    cell = replace(cell, versus=cells_of(each, baseline, n=cell.n)[0])
                cells[cell] = None
            except InputError as fault:
                faults.append(f"{cell}: {fault}")
    report_skipped(faults, len(cells))
    return list(cells)


def report_skipped(faults: list[str], left: int) -> None:
    if not left:
        raise InputError(faults[0] if faults else "the grid is empty")
    for fault in faults[:MOST_MESSAGES]:
        log.warning("Skipped %s.", fault)
    if len(faults) > MOST_MESSAGES:
        log.warning("Skipped %d more such cells.", len(faults) - MOST_MESSAGES)


def _choices(rule: Rule, given: Mapping[str, Sequence[Any]]) -> dict[str, Sequence[Any]]:
    defaults, pinned = (
        {key: [v] for key, v in dict(s).items()} for s in (rule.defaults, rule.settings)
    )
    merged = {**defaults, **given, **pinned}
    return {
        key: merged[key] for key in ("n", *OPTIONS) if key in merged and key in ("n", *rule.options)
    }


def _checked(key: str, value: Any) -> Any:
    if key != "ratio":
        return whole(key, value)
    if value != "inf" and not (isinstance(value, Real) and float(value) > 0):
        raise InputError(f"ratio must be a positive number or inf, not {value}")
    return float(value)


def _check_size(cells: int) -> None:
    if cells > MOST_CELLS:
        raise InputError(f"the grid has {cells:,} cells and the limit is {MOST_CELLS:,}: split it")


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


class Unserved(InputError):
    """The engine has no way to run this cell."""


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


def with_engine(cell: Cell, engine: str, precision: Precision, **manner: Any) -> Cell:
    """The cell on the engine asked for; `auto` takes the cheaper, by a fixed formula."""
    if engine not in ("auto", *ENGINES):
        raise InputError(f"unknown engine {engine!r}: use auto, direct or local")
    cell = replace(cell, **manner)
    if engine == "auto":
        engine = "local" if _better_locally(cell, precision) else "direct"
    cell = replace(cell, engine=engine) if engine != cell.engine else cell
    try:
        ENGINES[engine].check(cell)
    except InputError as error:
        raise Unserved(f"{cell}: {error}") from None
    try:
        _check_memory(cell, precision)
        if engine == "local":
            local.check_precision(cell, precision)
    except InputError as error:
        raise InputError(f"{cell}: {error}") from None
    return cell


def serves_locally(cell: Cell) -> bool:
    try:
        local.check(cell)
    except InputError:
        return False
    return True


def _better_locally(cell: Cell, precision: Precision) -> bool:
    if cell.ratio == np.inf or not serves_locally(cell):
        return cell.ratio == np.inf
    too_large = max(cell.n, precision.queries) > LARGEST_SAMPLE or cell.k > MOST_NEIGHBOURS
    cost = {
        e: e.unit_seconds(cell, precision) * e.units_needed(cell, precision)
        for e in (local, direct)
    }
    return too_large or cost[local] < cost[direct]


def _check_memory(cell: Cell, precision: Precision) -> None:
    needed = ENGINES[cell.engine].memory(cell, precision)
    if needed < SLIGHT_MEMORY:
        return
    free = machine.free_memory()
    fits = min(free / needed, MOST_DIRECT_POINTS / cell.n if cell.engine == "direct" else 1)
    if fits < 1:
        key, size = ("k", cell.k) if cell.engine == "local" else ("n", cell.n)
        key, size = max((key, size), ("queries", precision.queries), key=lambda pair: pair[1])
        plain = replace(cell, versus=None, fixed_counts=False)
        other = ", and the local engine reaches any n" * serves_locally(plain)
        other += " without versus or fixed counts" * (bool(other) and plain != cell)
        raise InputError(
            f"this needs {needed / 1e9:,.6g} GB of memory and {free / 1e9:.2g} GB is free; {key} up"
            f" to about {size * fits:.1g} would fit{other * (cell.engine == 'direct')}"
        )
