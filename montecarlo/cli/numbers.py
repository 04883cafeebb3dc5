"""Lists and inclusive ranges, as they are typed: `1,3,5`, `0..4`, `1e2..1e9`."""

import logging
import math
from decimal import Decimal
from typing import Any

import typer

log = logging.getLogger(__name__)
LONGEST = 10**6


def numbers(**options: str | None) -> dict[str, Any]:
    return {name: _parse(name, text) for name, text in options.items() if text is not None}


def _parse(name: str, text: str) -> list[float]:
    values: list[float] = []
    try:
        for item in map(str.strip, text.split(",")):
            if len(item) == 3 and item.isdigit() and item[0] == "0":
                raise ValueError(f"commas part the values of a list; write {text.replace(',', '')}")
            first, dots, last = item.partition("..")
            values += _range(name, _number(first), _number(last)) if dots else [_number(item)]
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=f"--{name}") from None
    return [int(value) if value % 1 == 0 and abs(value) < 1e18 else value for value in values]


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a number; write 1,3,5 or 1..9") from None


def _range(name: str, first: float, last: float) -> list[float]:
    """Steps of one, but for n factors of ten."""
    if not (math.isfinite(last - first) and first <= last and (name != "n" or first > 0)):
        raise ValueError(f"the range {first:g}..{last:g} must rise between finite, valid ends")
    if name == "n":
        decades = int(math.log10(last) - math.log10(first) + 1e-12)
        sizes = [float(Decimal(repr(first)).scaleb(i)) for i in range(decades + 1)]
        if sizes[-1] != last:
            log.warning("A range of n steps by tens, so it ends at %g, not %g.", sizes[-1], last)
        return sizes
    if last - first >= LONGEST:
        raise ValueError(f"the range {first:g}..{last:g} is too long for a grid; list the values")
    return [first + i for i in range(int(last - first) + 1)]
