"""A rule's parameters. Each is a typed field with a default, annotated with its help and range."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cache
from math import inf
from numbers import Real
from types import UnionType
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from montecarlo.limits import RANGES, whole
from theory import InputError

USUAL = ("k", "m", "quorum", "ratio", "parts")  # every results file has a column for each


@dataclass(frozen=True)
class Parameter:
    help: str = ""
    least: float = -inf
    most: float = inf
    open: bool = False  # whether the two ends are themselves out of range
    swept: bool = True  # or else only the estimator takes it
    otherwise: str = ""  # the parameter whose value it takes, if it is None
    convert: Callable[[Any], Any] | None = None  # which checks a value of any other type
    kind: Any = None  # these two are read from the field
    default: Any = None

    def checked(self, name: str, value: Any) -> Any:
        """The value in its proper type."""
        if self.convert:
            return self.convert(value)
        if value is None and isinstance(self.kind, UnionType):
            return None
        if get_origin(self.kind) is Literal:
            if value not in (choices := get_args(self.kind)):
                raise InputError(f"unknown {name} {value!r}: use {', '.join(choices)}")
        elif self.kind is bool:
            if value not in (True, False):
                raise InputError(f"{name} must be true or false, not {value!r}")
            return bool(value)
        elif self.kind in (int, int | None):
            return whole(name, value, (self.least, self.most))
        elif self.kind in (float, float | None):
            return self._number(name, inf if value == "inf" else value)
        return value

    def _number(self, name: str, value: Any) -> float:
        inside = isinstance(value, Real) and self.least <= float(value) <= self.most
        if not inside or (self.open and value in (self.least, self.most)):
            ends = "above {:g} and below {:g}" if self.open else "from {:g} to {:g}"
            span = ends.format(self.least, self.most)
            raise InputError(f"{name} must be a number {span}, not {value}")
        return float(value)


def _declared(rule: Any) -> dict[str, Parameter]:
    hints, found = get_type_hints(rule, include_extras=True), {}
    for field in fields(rule):
        kind, declared = hints[field.name], Parameter()
        if get_origin(kind) is Annotated:
            kind, declared = get_args(kind)[:2]
        found[field.name] = replace(declared, kind=kind, default=field.default)
    return found


parameters_of: Callable[[Any], dict[str, Parameter]] = cache(_declared)


def swept_parameters(rule: Any) -> dict[str, Parameter]:
    return {name: each for name, each in parameters_of(rule).items() if each.swept}


# Those that several rules share.
K = Annotated[int, Parameter("Neighbours.", *RANGES["k"])]
Quorum = Annotated[int | None, Parameter("Votes needed; by default k.", 0, 10**9, otherwise="k")]
Rounds = Annotated[int | None, Parameter("Rounds of editing.", 0, 1000)]
Passes = Annotated[int, Parameter("The most passes through the sample.", 1, 10**9)]
RATIO = Parameter("Reference set ÷ edited set, or inf for independent judges.", 1e-9)
