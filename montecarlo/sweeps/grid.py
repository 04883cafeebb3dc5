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
from montecarlo.rules.rule import Rule
from montecarlo.sweeps.named_rules import Named, named_rule
from theory import InputError
from theory.expressions import Expression
from theory.problems import takes, varied

log = logging.getLogger(__name__)
MOST_MESSAGES = 3
EXCESS_SECONDS = 120  # of one core, after which a cell stops, since its excess may be 0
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
    sources, sizes, rules = listed(problem), listed(n), list(map(named_rule, listed(rule)))
    left = [key for key in swept if not any(each.has(key) for each in rules)]  # for the problems
    shapes = [{key: swept[key] for key in left if takes(source, key)} for source in sources]
    for key in list(swept):
        if any(key in shape for shape in shapes):
            del swept[key]
        elif not any(each.takes(key) for each in rules):
            raise InputError(f"no rule here has the parameter {key!r}, and no problem")
    for key in given.keys() - {key for each in rules for key in each.parameters or ()}:
        log.warning("No rule here takes %s, so it is ignored.", key)
    axes = [_axes_of(each, swept, given) for each in rules]
    settings = sum(_size(outer) * _size(inner) for outer, inner in axes)
    if (count := sum(map(_size, shapes)) * len(sizes) * settings) > MOST_CELLS:
        raise InputError(f"the grid has {count:,} cells and the limit is {MOST_CELLS:,}: split it")
    sizes = [0] if n is None else [whole("n", size) for size in sizes]
    other = None if versus is None else named_rule(versus).made({})
    problems = [
        (varied(source, point), point)
        for source, shape in zip(sources, shapes, strict=True)
        for point in _points(shape)
    ]
    ruled = [
        (made, size, point | formula)
        for named, (outer, inner) in zip(rules, axes, strict=True)
        for point in _points(outer)
        for size, made, formula in _at_sizes(named, [point | own for own in _points(inner)], sizes)
    ]
    return _valid([
        Cell(each, made, size, versus=other, grid=shape | point)
        for (each, shape), (made, size, point) in product(problems, ruled)
    ])  # fmt: skip


def _at_sizes(
    named: Named, points: list[dict[str, Any]], sizes: Sequence[int]
) -> Iterator[tuple[int, Rule, dict[str, str]]]:
    """The rule at each size and point, and the formula if its k is a function of n."""
    formulas = [_k_of_n(named, point) for point in points]
    fixed = [None if f else named.made(point) for point, f in zip(points, formulas, strict=True)]
    for size, (point, of_n, rule) in product(sizes, zip(points, formulas, fixed, strict=True)):
        if rule:
            yield size, rule, {}
            continue
        name = getattr(of_n, "text", None) or of_n.__name__
        if not (size and math.isfinite(k := float(of_n(size)))):
            raise InputError(f"k = {name} needs an n at which it is a number")
        odd = max(2 * math.floor(k / 2) + 1, 1)
        yield size, named.made(point | {"k": odd}), {"k_of_n": name}


def _k_of_n(named: Named, point: dict[str, Any]) -> Any:
    k = (named.settings | point).get("k") if named.parameters else None
    if isinstance(k, str):
        return Expression(k, "n")
    return k if callable(k) else None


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


def precision_of(se: Any, repeats: int | None, queries: int | None, seed: int) -> Precision:
    """`se` may be a share of the excess, written as a percentage."""
    seed = whole("seed", seed)
    if isinstance(se, str):
        try:
            is_share, se = se.strip().endswith("%"), float(se.strip().removesuffix("%"))
        except ValueError:
            raise InputError(f"se must be a number, or a share such as 5%, not {se!r}") from None
        if is_share and repeats is None and queries is None:
            if not 0.01 <= se <= 50:
                raise InputError(f"se must be from 0.01% to 50% of the excess, not {se:g}%")
            # A large excess is also held to a plain standard error, which sizes the blocks.
            return Precision(
                se / 5000, seed=seed, watched=("excess",), share=se / 100, budget=EXCESS_SECONDS
            )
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
