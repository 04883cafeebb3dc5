"""Which engine runs a cell, if any can."""

from dataclasses import replace
from typing import Any

from montecarlo.engines import direct, local
from montecarlo.engines.cell import Cell, Precision
from montecarlo.engines.protocol import Engine
from montecarlo.limits import MOST_DIRECT_POINTS, SLIGHT_MEMORY
from theory import InputError, machine

ENGINES: dict[str, Engine] = {"direct": direct, "local": local}
LARGEST_SAMPLE = 10**7  # that is drawn whole unasked: about a gigabyte


class Unserved(InputError):
    """The engine has no way to run this cell."""


def with_engine(cell: Cell, engine: str, precision: Precision, **manner: Any) -> Cell:
    """The cell on the engine asked for; `auto` takes the cheaper, by a fixed formula."""
    if engine not in ("auto", *ENGINES):
        raise InputError(f"unknown engine {engine!r}: use auto, direct or local")
    if engine == "auto":
        engine = _cheaper(replace(cell, **manner), precision)
    cell = replace(cell, engine=engine, **manner)
    if refusal := ENGINES[engine].refusal(cell):
        raise Unserved(f"{cell}: {refusal}")
    try:
        _check_memory(cell, precision)
        if engine == "local":
            local.check_precision(cell, precision)
    except InputError as error:
        raise InputError(f"{cell}: {error}") from None
    return cell


def _cheaper(cell: Cell, precision: Precision) -> str:
    if local.refusal(cell):
        return cell.rule.engines[0]
    too_large = max(cell.n, precision.queries) > LARGEST_SAMPLE
    if too_large or precision.of_excess or direct.refusal(cell):
        return "local"
    seconds = {
        name: engine.unit_seconds(cell, precision) * engine.units_needed(cell, precision)
        for name, engine in ENGINES.items()
    }
    return min(seconds, key=seconds.__getitem__)


def _check_memory(cell: Cell, precision: Precision) -> None:
    needed, whole = ENGINES[cell.engine].memory(cell, precision), cell.engine == "direct"
    if needed < SLIGHT_MEMORY:
        return
    free = machine.free_memory()
    if (fits := min(free / needed, MOST_DIRECT_POINTS / cell.n if whole else 1)) >= 1:
        return
    key, size = ("n", cell.n) if whole else ("k", cell.vote.k)
    if precision.queries > size:
        key, size = "queries", precision.queries
    advice = f"{key} up to about {size * fits:.1g} would fit"
    if whole and not local.refusal(Cell(cell.problem, cell.rule, cell.n)):
        advice += ", and the local engine reaches any n"
        advice += " without versus or fixed counts" if local.refusal(cell) else ""
    raise InputError(
        f"this needs {needed / 1e9:,.6g} GB of memory and {free / 1e9:.2g} GB is free; {advice}"
    )
