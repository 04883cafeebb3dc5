"""A flag for each parameter of a rule, whose values are typed as `1,3,5`, `0..4` or `1e2..1e9`."""

import inspect
import logging
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Any

import typer

lazy from montecarlo.rules import RULES
lazy from montecarlo.rules.parameters import USUAL, swept_parameters
lazy from montecarlo.sweeps.named_rules import value_of

log = logging.getLogger(__name__)
LONGEST = 10**6
FLAG = inspect.Parameter("flag", inspect.Parameter.KEYWORD_ONLY, default=None)


def add_flags(commands: Sequence[Any], called: Sequence[str]) -> None:
    """In place of each one's `**flags`. The rules load only for the command that is called."""
    for command in commands:
        own = inspect.signature(command).parameters.values()
        found = [each for each in own if each.kind == each.POSITIONAL_OR_KEYWORD]
        for name, parameter in _parameters().items() if command.__name__ in called else ():
            default = "" if parameter.default is None else f" [default: {parameter.default}]"
            option = typer.Option(metavar="LIST", help=parameter.help + default)
            found.append(FLAG.replace(name=name, annotation=Annotated[str | None, option]))
        command.__signature__ = inspect.Signature(found)
        command.__annotations__ = {each.name: each.annotation for each in found}


def _parameters() -> dict[str, Any]:
    found = {name: p for rule in RULES.values() for name, p in swept_parameters(rule).items()}
    return {name: found[name] for name in (*USUAL, *found)}


def lists(**flags: str | None) -> dict[str, Any]:
    return {name: _parse(name, text) for name, text in flags.items() if text is not None}


def grid_of(entries: list[str] | None) -> dict[str, Any]:
    grid = {}
    for entry in entries or ():
        name, equals, text = map(str.strip, entry.partition("="))
        if not (name and equals and text) or name in grid:
            fault = f"write each parameter once, as d=1,2,4, and not {entry!r}"
            raise typer.BadParameter(fault, param_hint="--grid")
        grid[name] = _parse(name, text)
    return grid


def _parse(name: str, text: str) -> list[Any]:
    values: list[Any] = []
    try:
        for item in map(str.strip, re.split(r",(?![^()]*\))", text)):
            if len(item) == 3 and item.isdigit() and item[0] == "0":
                raise ValueError(f"commas part the values of a list; write {text.replace(',', '')}")
            first, dots, last = item.partition("..")
            if dots:
                values += map(_whole, _range(name, _number(first), _number(last)))
            elif name == "n" or item.isdigit():
                values.append(_whole(_number(item)))
            else:
                values.append(value_of(item))
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=f"--{name}") from None
    return values


def _whole(value: float) -> float:
    return int(value) if value % 1 == 0 and abs(value) < 1e18 else value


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
